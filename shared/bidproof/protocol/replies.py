"""The two replies that any request may get."""

from typing import Self

from bidproof.errors import BidproofError
from bidproof.protocol.base import Message


class Problem(Message):
    code: str
    message: str


class Refusal(Message):
    """The reply to a request that was not carried out."""

    error: Problem

    @classmethod
    def of(cls, error: BidproofError) -> Self:
        return cls(error=Problem(code=error.code, message=str(error)))


class Done(Message):
    """The reply to a request that was carried out and has nothing to tell."""

    ok: bool = True
