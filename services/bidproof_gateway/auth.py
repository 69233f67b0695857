"""Turns a token into its caller's `Client`. What that client may do, the services decide."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from bidproof.client.client import Client
from bidproof.errors import Unauthorized

BEARER = HTTPBearer(auto_error=False, description="What `bidproof token` prints")


def gateway_of(request: Request) -> Client:
    """The gateway's own client, which can do nothing without a token."""
    gateway: Client = request.app.state.gateway
    return gateway


@asynccontextmanager
async def acting_for(request: Request, token: str) -> AsyncIterator[Client]:
    """A client with a token's rights. Raises `Unauthorized` if the token is not good."""
    caller = await gateway_of(request).on_behalf_of(token)
    try:
        yield caller
    finally:
        await caller.close()


async def bearer_token(request: Request) -> str:
    if not (credentials := await BEARER(request)):
        raise Unauthorized("send `Authorization: Bearer TOKEN`; `bidproof token` prints a token")
    return credentials.credentials


async def _admitted(request: Request) -> Client:
    caller: Client = request.state.caller
    return caller


# For the routes of `/api`, which admit their caller before they read anything else.
Caller = Annotated[Client, Depends(_admitted)]
