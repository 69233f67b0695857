"""JSON values: which ones bidproof carries, and their canonical form."""

import hashlib
import json
import math
from decimal import Decimal
from typing import Any

from bidproof.errors import Invalid, TooLarge
from bidproof.limits import MAX_NESTING, MAX_TEXT_CHARS, MAX_VALUE_BYTES, MIB

# From here on a float is written with an exponent.
_EXPONENT_FROM = 10**16
_LARGEST_FLOAT = 10**308

_encode = json.JSONEncoder(
    sort_keys=True, separators=(",", ":"), ensure_ascii=False, check_circular=False
).encode


def canonical(value: Any, what: str = "value") -> bytes:
    """Spell a value so that equal values, and only those, give equal bytes."""
    try:
        return _encode(_normalise(value, what, MAX_NESTING)).encode()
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


def _normalise(value: Any, what: str, depth_left: int) -> Any:
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, int | float):
        return _one_spelling(value, what)
    if not isinstance(value, dict | list | tuple):
        raise Invalid(f"{what} holds a {type(value).__name__}, which is not JSON")
    if depth_left == 0:
        raise TooLarge(f"{what} is nested too deeply; the limit is {MAX_NESTING} levels")
    if not isinstance(value, dict):
        return [_normalise(item, what, depth_left - 1) for item in value]
    if not all(isinstance(key, str) for key in value):
        raise Invalid(f"{what} holds a key that is not text, which JSON cannot carry")
    return {key: _normalise(item, what, depth_left - 1) for key, item in value.items()}


def _one_spelling(number: int | float, what: str) -> int | float:
    """Make `1.0` and `1`, or `1e22` and its 23 digits, the same. No integer is rounded."""
    if isinstance(number, float):
        if not math.isfinite(number):
            raise Invalid(f"{what} holds {number}, which JSON cannot carry")
        return int(number) if number.is_integer() and abs(number) < _EXPONENT_FROM else number
    if _EXPONENT_FROM <= abs(number) <= _LARGEST_FLOAT and Decimal(repr(float(number))) == number:
        return float(number)
    return number
