"""How messages between services are written, and those that every service handles."""

from pydantic import Field

from bidproof.protocol.base import Message
from bidproof.protocol.principals import Principal
from bidproof.protocol.tokens import Token

_KINDS: dict[bytes, type["Internal"]] = {}


class Internal(Message):
    """Travels as its class name, a space and its JSON."""

    def __init_subclass__(cls) -> None:
        _KINDS[cls.__name__.encode()] = cls


def encode(message: Message) -> bytes:
    body = message.__pydantic_serializer__.to_json(message, exclude_defaults=True)
    return b"%b %b" % (type(message).__name__.encode(), body)


def decode(line: bytes) -> Message:
    kind, _, body = line.partition(b" ")
    return _KINDS[kind].model_validate_json(body)


class Registered(Internal):
    """Ledger to all: a principal is new, or has changed."""

    principal: Principal


class TokenChanged(Internal):
    """Ledger to all: a token is new, or is gone."""

    digest: str
    token: Token | None = None


class AskCondition(Internal):
    """Asked by the ledger, for an admin."""


class WhatIsSetAside(Internal):
    """Asked by the ledger, so that a client does not wait for a task that cannot go on."""


class StuckAttempts(Message):
    reasons: list[tuple[int, int, str]] = Field(description="A task's number, its attempt, and why")


class Flush(Internal):
    """Asked by the ledger after pruning: answered once no older message holds a payload."""

    before: float


class ReplaySetAside(Internal):
    """Asked by the ledger, for an admin."""

    id: str
