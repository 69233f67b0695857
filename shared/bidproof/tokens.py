"""Bearer tokens. The secret is made by whoever asks for it, and only its SHA-256 is stored."""

import secrets
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import Field

from bidproof.files import Sha256
from bidproof.models import Message, Name, Written
from bidproof.replies import Done
from bidproof.values import sha256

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


class IssueToken(Written):
    digest: Sha256
    principal: Name | None = Field(None, description="Only an admin may name another")
    seconds: float = Field(gt=0, le=366 * DAY_SECONDS)
    once: bool = False


class RedeemToken(Written):
    """Spends a login link on a session."""

    digest: Sha256


class RevokeToken(Written):
    id: str = Field(pattern=f"^[0-9a-f]{{{ID_CHARS},64}}$")


class ListTokens(Written):
    pass


class TokenList(Message):
    tokens: list[Token]


class WhoAmI(Written):
    pass


class Tokens:
    """Is `Client.tokens`."""

    def __init__(self, say: Callable[..., Awaitable[Any]]) -> None:
        self._say = say

    async def issue(
        self, name: str | None = None, *, seconds: float = 30 * DAY_SECONDS, once: bool = False
    ) -> str:
        """A token with the rights of this principal or, for an admin, of the one named."""
        secret = new_secret()
        fields = {"digest": digest(secret), "principal": name, "seconds": seconds, "once": once}
        await self._say("issue_token", IssueToken.from_python(fields), Done)
        return secret

    async def redeem(self, login: str) -> str:
        """For the gateway: spend a one-time token, and return one for the session."""
        secret = new_secret()
        await self._say("redeem_token", RedeemToken(digest=digest(secret)), Done, token=login)
        return secret

    async def list(self) -> list[Token]:
        listed: TokenList = await self._say("tokens", ListTokens(), TokenList)
        return listed.tokens

    async def revoke(self, id: str) -> None:
        """Take back a token, by its `id` or its secret."""
        id = digest(id) if id.startswith(_PREFIX) else id
        await self._say("revoke_token", RevokeToken.from_python({"id": id}), Done)
