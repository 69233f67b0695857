"""Turns the values of frames, Parquet files and Python programs into plain JSON.

Equal data gives equal JSON wherever it came from, so that its results are reused.
"""

import dataclasses
import math
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from bidproof.common.text import shortened
from bidproof.errors import Invalid
from bidproof.protocol.limits import MAX_NESTING
from bidproof.sheets.rows import Row

_ALREADY_PLAIN = frozenset({str, int, bool, type(None)})


def plain_rows(values: Iterable[Any]) -> Iterator[Row]:
    """Numbered from 1."""
    for number, value in enumerate(values, 1):
        try:
            converted = _plain(value, MAX_NESTING)
        except _Unfit as error:
            column = "" if error.key is None else f", column {shortened(error.key, 40)!r}"
            raise Invalid(f"row {number}{column}: {error}") from None
        yield Row(number, converted)


def column_names(labels: Iterable[Any]) -> list[str]:
    try:
        return _names(labels, "column")
    except _Unfit as error:
        raise Invalid(str(error)) from None


def is_from(value: Any, module: str, *classes: str) -> bool:
    """Imports nothing: a value cannot come from a library that is not loaded."""
    library = sys.modules.get(module)
    return isinstance(value, tuple(getattr(library, name, ()) for name in classes))


class _Unfit(Exception):
    key: str | None = None


def _plain(value: Any, depth_left: int) -> Any:
    if type(value) in _ALREADY_PLAIN:
        return value
    if isinstance(value, float):
        return _number(float(value))
    if depth_left < 0:
        raise _Unfit(f"is nested too deeply; the limit is {MAX_NESTING} levels")
    if isinstance(value, Mapping):
        return _fields(value, depth_left - 1)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return _fields(dict(zip(value._fields, value, strict=True)), depth_left - 1)
    if isinstance(value, list | tuple):
        return [_plain(item, depth_left - 1) for item in value]
    return _plain(_simpler(value), depth_left - 1)


def _fields(fields: Mapping[Any, Any], depth_left: int) -> dict[str, Any]:
    are_text = all(type(key) is str for key in fields)
    converted = {}
    for key, value in zip(
        fields if are_text else _names(fields, "key"), fields.values(), strict=True
    ):
        try:
            converted[key] = _plain(value, depth_left)
        except _Unfit as error:
            error.key = key  # the outermost is set last
            raise
    return converted


def _names(labels: Iterable[Any], noun: str) -> list[str]:
    names = []
    for label in labels:
        name = _plain(label, MAX_NESTING)
        if name is None or isinstance(name, list | dict):
            raise _Unfit(f"a {noun} is named {shortened(repr(label), 60)}; name it with text")
        names.append(str(name))
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise _Unfit(f"{count} {noun}s are named {name!r}; rename one")
    return names


def _number(number: float) -> float | None:
    if math.isinf(number):
        raise _Unfit(f"holds {number}, which JSON cannot carry. Replace it, or leave it empty")
    return None if math.isnan(number) else number


def _simpler(value: Any) -> Any:
    """One step closer to JSON."""
    if (pandas := sys.modules.get("pandas")) and (value is pandas.NaT or value is pandas.NA):
        return None
    match value:
        case Enum():
            return value.value
        case str():
            return str.__str__(value)
        case int():
            return int(value)
        case datetime():
            # To the microsecond, which is as far as every library goes.
            return value.isoformat(timespec="microseconds" if value.microsecond else "seconds")
        case date() | time():
            return value.isoformat()
        case timedelta():
            return to_jsonable_python(timedelta(value.days, value.seconds, value.microseconds))
        case Decimal():
            return _decimal(value)
        case bytes() | bytearray():
            return _text(value)
        case UUID() | PurePath():
            return str(value)
        case BaseModel():
            return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if is_from(value, "numpy", "generic", "ndarray"):
        return _from_numpy(value)
    if is_from(value, "pandas", "Series"):  # a row, as `iterrows` gives it
        return dict(zip(_names(value.index, "column"), value, strict=True))
    raise _Unfit(
        f"holds a {type(value).__name__}, which is not JSON. Convert it to text, a number or a list"
    )


def _from_numpy(value: Any) -> Any:
    if value.dtype.kind in "Mm" and value.dtype.name.endswith(("[ns]", "[ps]")):
        # `tolist` would give a bare count of nanoseconds.
        value = value.astype(f"{value.dtype.kind}8[us]")
    elif value.dtype.kind == "f":
        value = value.astype(float)
    return value.tolist()


def _decimal(value: Decimal) -> int | float | str:
    """A number, unless that would lose digits."""
    if not value.is_finite():
        return math.nan if value.is_nan() else float(value)
    if value == value.to_integral_value():
        return int(value)
    return float(value) if Decimal(repr(float(value))) == value else f"{value:f}".rstrip("0")


def _text(value: bytes | bytearray) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise _Unfit(
            "holds bytes that are not UTF-8 text. Drop the column, or encode it, as with base64"
        ) from None
