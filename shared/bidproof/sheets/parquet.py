"""Reads and writes Parquet, a few rows at a time. It needs the optional pyarrow."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from typing import IO, Any

from bidproof.common.text import shortened
from bidproof.errors import Invalid, SetupError
from bidproof.protocol.limits import MIB
from bidproof.sheets.plain import column_names, plain_rows
from bidproof.sheets.rows import Contents

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ImportError as error:
    raise SetupError(
        f"Parquet needs an optional part ({error}). Install it: pip install 'bidproof[parquet]'"
    ) from None

_ROWS_READ_AT_ONCE = 256
_BYTES_READ_AT_ONCE = 4 * MIB
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")
# These are stored as numbers that mean nothing outside pandas.
_PANDAS_TYPES = ("pandas.period", "pandas.interval")
_MAX_EXACT_IN_A_FLOAT = 2**53
_MAX_INT64 = 2**63 - 1
_SCALARS = [
    ({"str"}, pa.string()),
    ({"bool"}, pa.bool_()),
    ({"int", "long"}, pa.int64()),
    ({"int", "float"}, pa.float64()),
]


def read_parquet(data: IO[bytes], max_unpacked_bytes: int) -> Contents:
    with _damage_reported():
        file = pq.ParquetFile(data, buffer_size=MIB, pre_buffer=False)
        schema = file.schema_arrow
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        stored = [name for name in column_names(schema.names) if not _UNNAMED_INDEX.fullmatch(name)]
        # pandas stores its index last or, if that only counts, as a start and a step.
        stored.sort(key=lambda name: name not in index)
        counters = {
            str(each["name"]): count(each["start"], each["step"])
            for each in index
            if isinstance(each, dict) and each["name"] is not None and each["name"] not in stored
        }
    if not stored:
        raise Invalid("there are no columns")
    for name in stored:
        _check_type(schema.field(name))
    names = [*counters, *stored]

    def rows() -> Iterator[dict[str, Any]]:
        with _damage_reported():
            for batch in _batches(file, max_unpacked_bytes):
                columns = [_values(batch.column(name), name) for name in stored]
                for cells in zip(*columns, strict=True):
                    yield dict(zip(names, (*map(next, counters.values()), *cells), strict=True))

    return Contents(plain_rows(rows()), columns=names)


def _check_type(field: Any) -> None:
    marked = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode(errors="replace")
    if (kind := getattr(field.type, "extension_name", marked)) in _PANDAS_TYPES:
        raise Invalid(f"the column {field.name!r} is a {kind}, which is not JSON. Save it as text")


def _batches(file: Any, max_unpacked_bytes: int) -> Iterator[Any]:
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        if group.total_byte_size > max_unpacked_bytes:
            raise Invalid(
                f"a row group unpacks to over {max_unpacked_bytes // MIB:,} MiB. "
                "Save the file with smaller row groups"
            )
        fitting = _BYTES_READ_AT_ONCE * group.num_rows // max(1, group.total_byte_size)
        size = max(1, min(fitting, _ROWS_READ_AT_ONCE))
        yield from file.iter_batches(size, row_groups=[number], use_threads=False)


def _values(column: Any, name: str) -> list[Any]:
    try:
        if (coarser := _in_microseconds(column.type)) != column.type:
            column = column.cast(coarser, safe=False)
        values: list[Any] = column.to_pylist(maps_as_pydicts="strict")
    except (pa.ArrowException, ValueError, OverflowError, KeyError) as error:
        reason = shortened(str(error), 200)
        raise Invalid(f"the column {name!r} cannot be read ({reason}). Save it as text") from None
    return values


def _in_microseconds(type: Any) -> Any:
    """Python's own times hold no more, and pyarrow refuses to round."""
    if getattr(type, "unit", None) == "ns":
        if pa.types.is_timestamp(type):
            return pa.timestamp("us", type.tz)
        return pa.duration("us") if pa.types.is_duration(type) else pa.time64("us")
    if "[ns" not in str(type):
        return type
    if pa.types.is_struct(type):
        return pa.struct([field.with_type(_in_microseconds(field.type)) for field in type])
    if pa.types.is_map(type):
        return pa.map_(_in_microseconds(type.key_type), _in_microseconds(type.item_type))
    inner = _in_microseconds(type.value_type)
    return inner if pa.types.is_dictionary(type) else pa.large_list(inner)


@contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except Invalid:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        reason = shortened(str(error), 200)
        raise Invalid(f"this is not a readable Parquet file ({reason})") from None


def kinds_in(value: Any) -> set[str]:
    """What decides the type of a column that holds this value. Those of list items end in []."""
    if isinstance(value, list):
        return {"list", *(f"{_kind(item)}[]" for item in value if item is not None)}
    return set() if value is None else {_kind(value)}


def _kind(value: Any) -> str:
    if type(value) is int and abs(value) > _MAX_EXACT_IN_A_FLOAT:
        return "long" if abs(value) <= _MAX_INT64 else "huge"
    return type(value).__name__


def write_parquet(
    file: IO[bytes], kinds: Mapping[str, set[str]], groups: Iterable[list[list[Any]]]
) -> None:
    """`kinds` names the columns. One whose values fit no single type is written as text."""
    types = [_type(each) for each in kinds.values()]
    schema = pa.schema(
        [(name, type or pa.string()) for name, type in zip(kinds, types, strict=True)]
    )
    with pq.ParquetWriter(file, schema) as writer:
        for rows in groups:
            columns = [
                pa.array(cells, type) if type else pa.array(map(_as_text, cells), pa.string())
                for cells, type in zip(zip(*rows, strict=True), types, strict=True)
            ]
            writer.write_batch(pa.record_batch(columns, schema=schema))


def _type(kinds: set[str]) -> Any:
    if "list" not in kinds:
        return next((type for fitting, type in _SCALARS if kinds <= fitting), None)
    items = kinds - {"list"}
    for fitting, type in _SCALARS:
        if items <= {f"{kind}[]" for kind in fitting}:
            return pa.list_(type)
    return None


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)
