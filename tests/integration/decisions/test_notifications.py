"""The outbox, against a webhook on loopback."""

import asyncio
import json
import time
from types import SimpleNamespace

import pytest
from support.decisions import FIRST, PLAN, restart
from support.shortcuts import raw_agent

from bidproof.decisions.webhooks import is_authentic
from bidproof_testing.market import until


@pytest.fixture
async def webhook():
    hook = SimpleNamespace(status=500, posts=[])

    async def receive(reader, writer):
        try:
            head = (await reader.readuntil(b"\r\n\r\n")).decode().strip().splitlines()
            headers = dict(line.split(": ", 1) for line in head[1:])
            body = await reader.readexactly(int(headers["Content-Length"]))
            hook.posts.append(SimpleNamespace(headers=headers, body=body, status=hook.status))
            writer.write(b"HTTP/1.1 %d \r\ncontent-length: 0\r\n\r\n" % hook.status)
        finally:
            writer.close()

    async with await asyncio.start_server(receive, "127.0.0.1", 0) as server:
        hook.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/hook"
        yield hook


async def test_a_notification_is_signed_and_retried_and_only_unsent_ones_are_replaced(
    webhook, market
):
    decisions = market.client.decisions
    advisor = await market.add_client("advisor", "agent")
    secret = await decisions.set_webhook(webhook.url)
    await decisions.create(id="plan", **PLAN)
    await until(lambda: len(webhook.posts) > 1)
    await decisions.patch("plan", title="Launch", reason="renamed", **FIRST)
    await decisions.bind("plan", consultant="advisor", thread_id="t", expected_revision=2)
    fact = await advisor.decisions.request_facts("plan", "Green?")
    await decisions.respond("plan", option_id="now", expected_revision=2)
    await decisions.answer_facts("plan", fact.id, "Yes", ["build 7"])

    outbox = (await decisions.notifications()).notifications[::-1]
    assert [(n.event, n.status) for n in outbox] == [
        ("created", "submitting"),
        ("patched", "cancelled"),
        ("bound", "pending"),
        ("facts_requested", "cancelled"),
        ("responded", "pending"),
        ("facts_answered", "pending"),
    ]
    queue = (await decisions.state()).queue
    assert (queue.pending, queue.unconfirmed, queue.cancelled) == (3, 1, 2)
    assert abs(queue.oldest_pending_at - outbox[2].at).total_seconds() < 0.001

    await restart(market)
    webhook.status = 200

    async def drained():
        queue = (await decisions.state()).queue
        return queue.pending == queue.unconfirmed == 0

    await until(drained)
    arrived = [json.loads(post.body) for post in webhook.posts if post.status == 200]
    events = list(dict.fromkeys(notification["event"] for notification in arrived))
    assert events == ["created", "bound", "responded", "facts_answered"]
    assert arrived[0]["decision"]["title"] == "Release"
    last = webhook.posts[-1]
    assert is_authentic(secret, last.headers, last.body, time.time())
    assert not is_authentic(secret, last.headers, last.body + b" ", time.time())
    assert not is_authentic(secret, last.headers, last.body, time.time() + 3600)


async def test_notifications_are_told_on_the_bus_to_those_who_may_see_them(market):
    async with (
        raw_agent(market, "judge", role="arbiter", capabilities={}) as judge,
        raw_agent(market, "bob", role="requester", capabilities={}) as bob,
    ):
        await bob.say("decision_state", {})
        await market.client.decisions.create(id="plan", **PLAN)
        await bob.say("create_decision", {"id": "own", **PLAN})
        await until(lambda: len(judge.told("decision")) == 2 and bob.told("decision"))
        assert [told["decision"]["id"] for told in bob.told("decision")] == ["own"]
    assert (await market.client.decisions.state()).queue.pending == 0
