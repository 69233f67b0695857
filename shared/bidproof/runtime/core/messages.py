"""How messages between services are written, and those that every service handles."""

from pydantic import Field

from bidproof.protocol.base import Message
from bidproof.protocol.principals import Principal
from bidproof.protocol.tokens import Token
from bidproof.runtime.core.codec import Struct, reader_of, to_json

_KINDS: dict[bytes, type["Internal"]] = {}


class Internal(Struct, frozen=True):
    """Travels as its class name, a space and its JSON."""

    @property
    def can_wait(self) -> bool:
        """Whether it may be held back a moment, to share the receiver's commit with the next."""
        return False

    def __init_subclass__(cls) -> None:
        _KINDS[cls.__name__.encode()] = cls


def encode(message: Internal) -> bytes:
    return b"%b %b" % (type(message).__name__.encode(), to_json(message))


def decode(line: bytes) -> Internal:
    kind, _, body = line.partition(b" ")
    message: Internal = reader_of(_KINDS[kind])(body)
    return message


class Registered(Internal, frozen=True):
    """Ledger to all: a principal is new, or has changed."""

    principal: Principal


class TokenChanged(Internal, frozen=True):
    """Ledger to all: a token is new, or is gone."""

    digest: str
    token: Token | None = None


class AskCondition(Internal, frozen=True):
    """Asked by the ledger, for an admin."""


class WhatIsSetAside(Internal, frozen=True):
    """Asked by the ledger, so that a client does not wait for a task that cannot go on."""


class StuckAttempts(Message):
    reasons: list[tuple[int, int, str]] = Field(description="A task's number, its attempt, and why")


class Flush(Internal, frozen=True):
    """Asked by the ledger after pruning: answered once no older message holds a payload."""

    before: float


class ReplaySetAside(Internal, frozen=True):
    """Asked by the ledger, for an admin."""

    id: str
