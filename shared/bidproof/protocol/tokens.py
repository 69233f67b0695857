"""Bearer tokens. The secret is made by whoever asks for it, and only its SHA-256 is stored."""

import secrets

from pydantic import Field

from bidproof.protocol.base import Message, Name, StrictModel
from bidproof.protocol.files import Sha256
from bidproof.protocol.json_values import sha256

# How the gateway says for whom it speaks.
TOKEN_HEADER = "Bidproof-Token"
GATEWAY = "_gateway"
DAY_SECONDS = 24 * 3600
ID_CHARS = 12

_PREFIX = "bp_"
_CONSULTATION_PREFIX = "bpc_"


def new_secret(*, consultation: bool = False) -> str:
    return (_CONSULTATION_PREFIX if consultation else _PREFIX) + secrets.token_urlsafe(32)


def digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace"))


def is_for_consultation(secret: str) -> bool:
    return secret.startswith(_CONSULTATION_PREFIX)


class Token(Message):
    digest: Sha256
    principal: str
    expires_at: float
    once: bool = Field(False, description="A login link: good only for being redeemed")
    decision: str | None = Field(None, description="A consultation credential's one decision")

    @property
    def id(self) -> str:
        return self.digest[:ID_CHARS]


class IssueToken(StrictModel):
    digest: Sha256
    principal: Name | None = Field(None, description="Only an admin may name another")
    seconds: float = Field(gt=0, le=366 * DAY_SECONDS)
    once: bool = False


class RedeemToken(StrictModel):
    """Spends a login link on a session."""

    digest: Sha256


class RevokeToken(StrictModel):
    id: str = Field(pattern=f"^[0-9a-f]{{{ID_CHARS},64}}$")


class ListTokens(StrictModel):
    pass


class TokenList(Message):
    tokens: list[Token]


class WhoAmI(StrictModel):
    pass
