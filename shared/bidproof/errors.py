"""Every error that bidproof raises on purpose, and its code on the bus."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

if TYPE_CHECKING:  # `bidproof --help` imports this module
    from pydantic import ValidationError


# Causes that a program may want to treat differently from others of the same code.
Cause = Literal[
    "id_taken",
    "key_reused",
    "stale",
    "wrong_status",
    "already_done",
    "unfinished",
    "needs_authorization",
    "not_independent",
    "not_held",
    "replaced",
    "unknown_task",
    "unknown_need",
    "unknown_campaign",
    "unknown_lane",
    "unknown_decision",
    "unknown_principal",
    "not_uploaded",
    "pruned",
    "damaged",
    "revoked",
    "wrong_role",
    "quota",
    "slow_down",
    "no_bus",
    "no_service",
]


class BidproofError(Exception):
    """Its text says what happened and what to try, and may be reworded in any release.

    A program can rely on `code`, which is the same for a whole class, and on `reason`, which names
    the cause where there are several. `about` is then the id or name that the cause concerns.
    """

    code: ClassVar[str] = "error"

    def __init__(
        self, *text: object, reason: Cause | None = None, about: str | None = None
    ) -> None:
        super().__init__(*text)
        # Any text, as a later release of the services may know more causes.
        self.reason: str | None = reason
        self.about = about

    def reworded(self, text: str) -> Self:
        """The same error with another text."""
        error = type(self)(text, about=self.about)
        error.reason = self.reason
        return error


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


def from_refusal(
    code: str, message: str, reason: str | None = None, about: str | None = None
) -> BidproofError:
    error = _BY_CODE.get(code, BidproofError)(message, about=about)
    error.reason = reason
    return error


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
    return NotFound(f"there is no task {name!r}", reason="unknown_task", about=name)
