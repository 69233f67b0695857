"""Reads rows that a Python program holds: a pandas or Polars frame, or any iterable."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from bidproof.errors import Invalid
from bidproof.sheets.plain import column_names, is_from, plain_rows
from bidproof.sheets.rows import Contents

_ROWS_AT_ONCE = 1000


def contents_of(rows: Any) -> Contents:
    """Values keep their types, as in a file of JSON. Each row's `line` is its number, from 1."""
    if is_from(rows, "pandas", "Series") or is_from(rows, "polars", "Series"):
        rows = rows.to_frame() if rows.name not in (None, "") else iter(rows)
    if is_from(rows, "polars", "LazyFrame"):
        raise Invalid("the rows are a LazyFrame; call its collect(), or write it as Parquet")
    if is_from(rows, "pandas", "DataFrame"):
        return _from_pandas(rows)
    if is_from(rows, "polars", "DataFrame"):
        return _named(rows.columns, rows.iter_rows(buffer_size=_ROWS_AT_ONCE))
    if is_from(rows, "pyarrow", "Table", "RecordBatch"):
        raise Invalid("the rows are an Arrow table; call its to_pylist(), or write it as Parquet")
    # Each of these can be iterated, but gives letters, keys, or another order on every run.
    if isinstance(rows, str | bytes | Mapping | set | frozenset) or not isinstance(rows, Iterable):
        raise Invalid(
            f"the rows are one {type(rows).__name__}. Give a list with an item for each task, "
            "or a pandas or Polars frame"
        )
    return Contents(plain_rows(rows))


def _from_pandas(frame: Any) -> Contents:
    """An index with a name is a column, as after `set_index` or `groupby`."""
    index, labels = frame.index, list(frame.columns)
    levels = [
        level for level, name in enumerate(index.names) if name is not None and name not in labels
    ]

    def cells() -> Iterator[tuple[Any, ...]]:
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            part = frame.iloc[start : start + _ROWS_AT_ONCE]
            # Column by column, since a whole row would turn its integers into floats.
            columns = [part.index.get_level_values(level) for level in levels]
            yield from zip(*columns, *(column for _, column in part.items()), strict=True)

    contents = _named([*(index.names[level] for level in levels), *labels], cells())
    if None in index.names and index.dtype.kind not in "iu":
        contents.notes.append("left out the frame's index, which has no name. Name it to keep it")
    return contents


def _named(labels: Iterable[Any], rows: Iterable[tuple[Any, ...]]) -> Contents:
    names = column_names(labels)
    if not names:
        raise Invalid("the frame has no columns")
    return Contents(
        plain_rows(dict(zip(names, cells, strict=True)) for cells in rows), columns=names
    )
