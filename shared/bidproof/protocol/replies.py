"""The two replies that any request may get."""

from typing import Self

from pydantic import Field

from bidproof.errors import BidproofError
from bidproof.protocol.base import Message


def _is_none(value: object) -> bool:
    return value is None


class Problem(Message):
    code: str
    message: str
    reason: str | None = Field(
        None, exclude_if=_is_none, description="The cause, where a code has several"
    )
    about: str | None = Field(
        None, exclude_if=_is_none, description="The id or name that the cause concerns"
    )


class Refusal(Message):
    """The reply to a request that was not carried out."""

    error: Problem

    @classmethod
    def of(cls, error: BidproofError) -> Self:
        cause = {"reason": error.reason, "about": error.about}
        return cls(error=Problem(code=error.code, message=str(error), **cause))


class Done(Message):
    """The reply to a request that was carried out and has nothing to tell."""

    ok: bool = True
