"""Every error that bidproof raises on purpose, and its code on the bus."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:  # `bidproof --help` imports this module
    from pydantic import ValidationError


class BidproofError(Exception):
    """Says what happened and what to try."""

    code: ClassVar[str] = "error"


class Invalid(BidproofError):
    """The request is malformed, and would be refused again."""

    code = "invalid"


class Forbidden(BidproofError):
    """The caller may not do this."""

    code = "forbidden"


class Unauthorized(BidproofError):
    """The token is unknown, expired or revoked."""

    code = "unauthorized"


class NotFound(BidproofError):
    """The request names something that does not exist."""

    code = "not_found"


class Conflict(BidproofError):
    """The request contradicts what has already happened."""

    code = "conflict"


class TooLarge(BidproofError):
    """The request passes a stated limit."""

    code = "too_large"


class Unavailable(BidproofError):
    """The market cannot answer now. Repeating the request is safe."""

    code = "unavailable"


class ServiceError(BidproofError):
    """A service fails in a way that waiting will not mend. Its log says more."""

    code = "internal"


class SetupError(BidproofError):
    """This machine or deployment lacks something, or holds something it cannot use."""

    code = "setup"


_BY_CODE = {kind.code: kind for kind in BidproofError.__subclasses__()}


def from_refusal(code: str, message: str) -> BidproofError:
    return _BY_CODE.get(code, BidproofError)(message)


def from_validation(error: "ValidationError") -> Invalid:
    return from_faults(error.errors(include_input=False, include_url=False))


def from_faults(found: Sequence[Mapping[str, Any]]) -> Invalid:
    """Name the first few faults by their place, without echoing the values."""
    faults = []
    for fault in found[:3]:
        place = ".".join(str(part)[:60] for part in fault["loc"])
        unknown = fault["type"] == "extra_forbidden"
        reason = "unknown field" if unknown else fault["msg"].removeprefix("Value error, ")
        faults.append(f"{place}: {reason}" if place else reason)
    return Invalid("; ".join(faults))


def no_such_task(name: str) -> NotFound:
    return NotFound(f"there is no task {name!r}")
