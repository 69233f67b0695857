"""Makes a whole output of an answer that gives only the parts which are compared."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from bidproof.errors import Invalid
from bidproof.protocol.compare import Compare
from bidproof.protocol.schemas import Schema, check_output


def whole_output(part: Any, given: Sequence[Any], compare: Compare, schema: Schema | None) -> Any:
    """`part`, with what else the schema demands, in the shape of the first output `given`.

    Raises `Invalid` if `part` itself breaks the schema.
    """
    *sparing, fullest = _completions(part, given)
    for output in sparing:
        with suppress(Invalid):
            return _checked(output, part, compare, schema)
    return _checked(fullest, part, compare, schema)


def _checked(output: Any, part: Any, compare: Compare, schema: Schema | None) -> Any:
    check_output(schema, output)
    if not compare.agree(part, output):
        raise Invalid("the answer lacks a part that is compared")
    return output


def _completions(known: Any, given: Sequence[Any]) -> Iterator[Any]:
    """Those that take least from an agent come first, as it wrote its parts for another answer."""
    yield known
    for other in given[:1]:
        yield _filled(known, _blank(other, keeps_the_rest=False))
        yield _filled(known, _blank(other, keeps_the_rest=True))
        yield _filled(known, other)


def _filled(known: Any, other: Any) -> Any:
    if not (isinstance(known, dict) and isinstance(other, dict)):
        return known
    return other | {key: _filled(part, other.get(key)) for key, part in known.items()}


def _blank(value: Any, *, keeps_the_rest: bool) -> Any:
    """With its texts and lists emptied. Numbers and the like have no blank, so they go or stay."""
    if isinstance(value, dict):
        return {
            key: _blank(part, keeps_the_rest=keeps_the_rest)
            for key, part in value.items()
            if keeps_the_rest or isinstance(part, str | list | dict)
        }
    return type(value)() if isinstance(value, str | list) else value
