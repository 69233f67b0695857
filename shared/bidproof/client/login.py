"""A link that signs one browser in to the console."""

from collections.abc import Awaitable, Callable
from urllib.parse import urlencode

from bidproof.client.client import Client

LINK_MINUTES = 10

# Starts the console if need be, and returns the gateway's URL.
Console = Callable[[], Awaitable[str]]


async def login_link(
    client: Client, gateway_url: str, name: str | None = None, *, review: str | None = None
) -> str:
    """With `review`, it opens the rows that are to be reviewed in the batch of that name."""
    token = await client.tokens.issue(name, seconds=60 * LINK_MINUTES, once=True)
    query = {"token": token} | ({"review": review} if review else {})
    return f"{gateway_url}/console/login?{urlencode(query)}"
