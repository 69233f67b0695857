"""A link that signs one browser in to the console."""

from bidproof.client.client import Client

LINK_MINUTES = 10


async def login_link(client: Client, gateway_url: str, name: str | None = None) -> str:
    token = await client.tokens.issue(name, seconds=60 * LINK_MINUTES, once=True)
    return f"{gateway_url}/console/login?token={token}"
