"""JSON values: which ones bidproof carries, and their canonical form."""

import hashlib
import math
from decimal import Decimal
from json.encoder import encode_basestring
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

from bidproof.errors import Invalid, TooLarge
from bidproof.protocol.limits import MAX_NESTING, MAX_TEXT_CHARS, MAX_VALUE_BYTES, MIB

# From here on a float is written with an exponent.
_EXPONENT_FROM = 10**16
_LARGEST_FLOAT = 10**308
# And so is one below this.
_EXPONENT_BELOW = 1e-4


def canonical(value: Any, what: str = "value") -> bytes:
    """Spell a value so that equal values, and only those, give equal bytes."""
    try:
        return to_json(_ordinary(value, MAX_NESTING))
    except (TypeError, PydanticSerializationError):
        pass
    return spelled_out(value, what)


def spelled_out(value: Any, what: str = "value") -> bytes:
    """The definition of the canonical form and its errors. `canonical` is quicker, and the same."""
    try:
        return _spell(value, what, MAX_NESTING).encode()
    except UnicodeEncodeError:
        raise Invalid(f"{what} holds a lone surrogate, which is not valid Unicode") from None
    except ValueError:
        raise TooLarge(f"{what} holds an integer of more than 4300 digits") from None


def checked(value: Any, what: str) -> bytes:
    """The canonical form of an input or output that is within the limits."""
    spelled = canonical(value, what)
    if len(spelled) > MAX_VALUE_BYTES:
        raise TooLarge(
            f"{what} is {len(spelled):,} bytes of JSON; the limit is {MAX_VALUE_BYTES // MIB} MiB"
        )
    return spelled


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def storable(text: str) -> str:
    """Shorten outside text, and escape what Postgres and UTF-8 cannot hold."""
    escaped = text[:MAX_TEXT_CHARS].replace("\0", "\\x00").encode(errors="backslashreplace")
    return escaped.decode()[:MAX_TEXT_CHARS]


def _ordinary(value: Any, depth_left: int) -> Any:
    """A copy with its keys in order, or `TypeError` if `to_json` might spell it in another way."""
    kind = type(value)
    if kind is dict and depth_left:
        ordered = {}
        for key in sorted(value):
            if type(key) is not str:
                raise TypeError
            item = value[key]
            ordered[key] = item if type(item) is str else _ordinary(item, depth_left - 1)
        return ordered
    if kind is str or kind is bool or value is None:
        return value
    if (kind is int or kind is float) and abs(value) < _EXPONENT_FROM:
        if not value % 1:
            return int(value)
        if abs(value) >= _EXPONENT_BELOW:
            return value
    elif (kind is list or kind is tuple) and depth_left:
        return [item if type(item) is str else _ordinary(item, depth_left - 1) for item in value]
    raise TypeError


def _spell(value: Any, what: str, depth_left: int) -> str:
    if isinstance(value, str):
        return encode_basestring(value)
    if not isinstance(value, (dict, list, tuple)):
        return _spell_scalar(value, what)
    if depth_left == 0:
        raise TooLarge(f"{what} is nested too deeply; the limit is {MAX_NESTING} levels")
    if not isinstance(value, dict):
        return f"[{','.join([_spell(item, what, depth_left - 1) for item in value])}]"
    try:
        keys = [(encode_basestring(key), key) for key in sorted(value)]
    except TypeError:
        raise Invalid(f"{what} holds a key that is not text, which JSON cannot carry") from None
    members = [f"{spelled}:{_spell(value[key], what, depth_left - 1)}" for spelled, key in keys]
    return f"{{{','.join(members)}}}"


def _spell_scalar(value: Any, what: str) -> str:
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if not isinstance(value, (int, float)):
        raise Invalid(f"{what} holds a {type(value).__name__}, which is not JSON")
    number = _one_spelling(value, what)
    return int.__repr__(number) if isinstance(number, int) else float.__repr__(number)


def _one_spelling(number: int | float, what: str) -> int | float:
    """Make `1.0` and `1`, or `1e22` and its 23 digits, the same. No integer is rounded."""
    if isinstance(number, float):
        if not math.isfinite(number):
            raise Invalid(f"{what} holds {number}, which JSON cannot carry")
        return int(number) if number.is_integer() and abs(number) < _EXPONENT_FROM else number
    if _EXPONENT_FROM <= abs(number) <= _LARGEST_FLOAT and Decimal(repr(float(number))) == number:
        return float(number)
    return number
