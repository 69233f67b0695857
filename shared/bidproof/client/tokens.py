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
    """Bearer tokens, for the HTTP API and the console. Reach them as `client.tokens`."""

    def __init__(self, send: Callable[..., Awaitable[Any]]) -> None:
        self._send = send

    async def issue(
        self, name: str | None = None, *, seconds: float = 30 * DAY_SECONDS, once: bool = False
    ) -> str:
        """Make a token with your rights, and return its secret, which cannot be read again.

        An admin may `name` another principal to act as. The token lasts `seconds`, at most 366
        days. With `once` it is good only for logging in to the console, one time.

        Raises `NotFound` if nobody has that name, and `TooLarge` if it has 1,000 tokens already.
        """
        secret = new_secret()
        fields = {"digest": digest(secret), "principal": name, "seconds": seconds, "once": once}
        await self._send("issue_token", IssueToken.from_python(fields), Done)
        return secret

    async def redeem(self, login: str) -> str:
        """For the gateway: spend a one-time token, and return one that lasts for 12 hours.

        Raises `Unauthorized` if `login` is used up, has expired, or is not a one-time token.
        """
        secret = new_secret()
        await self._send("redeem_token", RedeemToken(digest=digest(secret)), Done, token=login)
        return secret

    async def list(self) -> list[Token]:
        """Return your unexpired tokens or, for an admin, everyone's. Secrets are left out."""
        listed: TokenList = await self._send("tokens", ListTokens(), TokenList)
        return listed.tokens

    async def revoke(self, id: str) -> None:
        """End a token, named by its `id` or its secret.

        Raises `NotFound` if it is unknown, already revoked, or not yours to revoke.
        """
        id = digest(id) if id.startswith(_PREFIX) else id
        await self._send("revoke_token", RevokeToken.from_python({"id": id}), Done)
