"""Calls a market's gateway as a user would."""

import json
from contextlib import asynccontextmanager
from urllib.parse import quote

import httpx2 as httpx


def bearing(token):
    return {"Authorization": f"Bearer {token}"}


def segment(id):
    return quote(id, safe="")


@asynccontextmanager
async def gateway(market, **settings):
    """An HTTP client with the admin's token."""
    url, token = await market.start_gateway(**settings), await market.client.tokens.issue()
    async with httpx.AsyncClient(
        base_url=url, headers=bearing(token), timeout=60, trust_env=False
    ) as http:
        yield http


async def headers_of(market, name, role="requester", **registration):
    await market.enroll(name, role, **registration)
    return bearing(await market.client.tokens.issue(name))


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def refusal(response):
    """The status and the code, of a body that must have the shape of the bus's errors."""
    body = response.json()
    assert set(body) == {"error"} and body["error"].keys() - {"reason", "about"} == {
        "code",
        "message",
    }, body
    return response.status_code, body["error"]["code"]


async def sent_events(response):
    """The fields of each server-sent event, with its data parsed."""
    fields = {}
    async for line in response.aiter_lines():
        if line and not line.startswith(":"):
            name, _, value = line.partition(": ")
            fields[name] = json.loads(value) if name == "data" else value
        elif not line and fields:
            yield fields
            fields = {}
