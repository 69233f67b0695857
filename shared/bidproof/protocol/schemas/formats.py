"""The values of `format` that are enforced. Each takes time in step with the text's length.

A few take more than the standard does, so that what pydantic writes meets its own schema.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import jsonschema_rs

from bidproof.protocol.schemas.drafts import with_subschemas

_Test = Callable[[str], object]

_COUNT = r"[0-9]++(?:\.[0-9]++)?"
_DURATION = re.compile(
    rf"-?P(?!\Z)(?:{_COUNT}Y)?(?:{_COUNT}M)?(?:{_COUNT}W)?(?:{_COUNT}D)?"
    rf"(?:T(?!\Z)(?:{_COUNT}H)?(?:{_COUNT}M)?(?:{_COUNT}S)?)?"
)
# Browsers leave these unescaped, as in `?tags[]=a`.
_LEFT_IN_URLS = str.maketrans(dict.fromkeys("[]{}|^`%", "_"))


class Format(NamedTuple):
    holds: _Test
    example: str


@cache
def _validator(name: str) -> Any:
    return jsonschema_rs.validator_for({"format": name}, validate_formats=True)


def _standard(name: str) -> _Test:
    return lambda text: _validator(name).is_valid(text)


def _maybe_local(name: str) -> _Test:
    """A document seldom states its zone, and a model that had to give one would make it up."""
    holds = _standard(name)
    return lambda text: holds(text) or holds(f"{text}Z")


def _as_browsers_write(name: str) -> _Test:
    holds = _standard(name)
    return lambda text: holds(text) or holds(text.translate(_LEFT_IN_URLS))


FORMATS = {
    "date": Format(_standard("date"), '"2030-01-31"'),
    "time": Format(_maybe_local("time"), '"17:30:00" or "17:30:00+01:00"'),
    "date-time": Format(
        _maybe_local("date-time"), '"2030-01-31T17:30:00" or "2030-01-31T17:30:00+01:00"'
    ),
    "duration": Format(_DURATION.fullmatch, '"P30D" or "PT1H30M"'),
    "decimal": Format(re.compile(rf"-?(?!0[0-9]){_COUNT}").fullmatch, '"1234.50"'),
    "email": Format(_standard("idn-email"), '"ada@example.com"'),
    "idn-email": Format(_standard("idn-email"), '"ada@example.com"'),
    "hostname": Format(_standard("hostname"), '"www.example.com"'),
    "idn-hostname": Format(_standard("idn-hostname"), '"www.example.com"'),
    "ipv4": Format(_standard("ipv4"), '"192.0.2.1"'),
    "ipv6": Format(_standard("ipv6"), '"2001:db8::1"'),
    "uri": Format(_as_browsers_write("uri"), '"https://example.com/a%20b"'),
    "uri-reference": Format(_as_browsers_write("uri-reference"), '"../a%20b"'),
    "iri": Format(_as_browsers_write("iri"), '"https://example.com/a%20b"'),
    "iri-reference": Format(_as_browsers_write("iri-reference"), '"../a%20b"'),
    "uri-template": Format(_standard("uri-template"), '"https://example.com/{id}"'),
    "uuid": Format(_standard("uuid"), '"123e4567-e89b-12d3-a456-426614174000"'),
    "json-pointer": Format(_standard("json-pointer"), '"/lines/0"'),
    "relative-json-pointer": Format(_standard("relative-json-pointer"), '"1/lines"'),
}


def unknown_formats(schema: Any) -> list[str]:
    """Those that a schema names and nothing enforces, as the standard wants. One may be a typo."""
    named, waiting = set(), [schema]
    while waiting:
        if isinstance(keywords := waiting.pop(), dict):
            if isinstance(keywords.get("format"), str):
                named.add(keywords["format"])
            with_subschemas(keywords, waiting.append)
    return sorted(named - FORMATS.keys())
