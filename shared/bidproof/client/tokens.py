"""Issues, lists and revokes bearer tokens."""

from collections.abc import Awaitable, Callable
from typing import Any

from bidproof.protocol.replies import Done
from bidproof.protocol.tokens import (
    _PREFIX,
    DAY_SECONDS,
    IssueToken,
    ListTokens,
    RedeemToken,
    RevokeToken,
    Token,
    TokenList,
    digest,
    new_secret,
)


class Tokens:
    """Is `Client.tokens`."""

    def __init__(self, send: Callable[..., Awaitable[Any]]) -> None:
        self._send = send

    async def issue(
        self, name: str | None = None, *, seconds: float = 30 * DAY_SECONDS, once: bool = False
    ) -> str:
        """A token with the rights of this principal or, for an admin, of the one named."""
        secret = new_secret()
        fields = {"digest": digest(secret), "principal": name, "seconds": seconds, "once": once}
        await self._send("issue_token", IssueToken.from_python(fields), Done)
        return secret

    async def redeem(self, login: str) -> str:
        """For the gateway: spend a one-time token, and return one for the session."""
        secret = new_secret()
        await self._send("redeem_token", RedeemToken(digest=digest(secret)), Done, token=login)
        return secret

    async def list(self) -> list[Token]:
        listed: TokenList = await self._send("tokens", ListTokens(), TokenList)
        return listed.tokens

    async def revoke(self, id: str) -> None:
        """Take back a token, by its `id` or its secret."""
        id = digest(id) if id.startswith(_PREFIX) else id
        await self._send("revoke_token", RevokeToken.from_python({"id": id}), Done)
