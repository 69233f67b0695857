"""A decision's life, from its creation to the archive."""

import asyncio

import asyncpg
import pytest
from support.decisions import FIRST, PLAN, restart
from support.shortcuts import sql

from bidproof import Conflict, Forbidden, Invalid, NotFound


async def test_a_decision_takes_its_steps_in_order_and_keeps_their_history(market):
    decisions = market.client.decisions
    await market.enroll("advisor")
    steps = {
        "respond": {"option_id": "now", "text": "<b>go</b>"},
        "review": {
            "verdict": "accept",
            "reason": "green",
            "impact": "low",
            "execution_plan": "tag",
        },
        "complete": {"conclusion": "shipped", "handoff": "support", "evidence": ["build 7"]},
        "archive": {"thread_id": "t"},
    }
    assert (await decisions.create(id="plan", **PLAN)).status == "open"
    await decisions.bind("plan", consultant="advisor", thread_id="t", **FIRST)
    seen = []
    for step, fields in steps.items():
        for other in steps.keys() - {step}:
            with pytest.raises(Conflict):
                await getattr(decisions, other)("plan", **steps[other], **FIRST)
        now = await getattr(decisions, step)("plan", **fields, **FIRST)
        seen.append((now.status, now.archive_status, (await decisions.state()).attention))

    assert seen == [
        ("pending_review", None, False),
        ("accepted", None, False),
        ("completed", "pending", False),
        ("completed", "archived", False),
    ]
    assert now == await decisions.get("plan") and now.response.authorization is False
    assert await decisions.archive("plan", thread_id="t", **FIRST) == now
    for other in ({"thread_id": "u"}, {"thread_id": "t", "evidence": ["elsewhere"]}):
        with pytest.raises(Conflict):
            await decisions.archive("plan", **other, **FIRST)
    history = await decisions.history("plan")
    kinds = ["version", "binding", "submission", "review", "completion", "archive"]
    assert [entry.kind for entry in history] == kinds
    with pytest.raises(asyncpg.RaiseError, match="append-only"):
        await sql(market, "DELETE FROM bidproof_decisions.history")


async def test_a_repeat_gets_the_first_answer_even_after_a_restart(market):
    decisions = market.client.decisions
    await decisions.create(id="plan", **PLAN)
    response = {"option_id": "now", "idempotency_key": "k", **FIRST}
    first = await decisions.respond("plan", **response)
    patched = await decisions.patch("plan", title="Launch", reason="renamed", **FIRST)
    await restart(market)

    assert await decisions.respond("plan", **response) == first
    assert await decisions.create(id="plan", summary="", **PLAN) == patched
    with pytest.raises(Conflict, match="idempotency_key"):
        await decisions.respond("plan", **response | {"option_id": "later"})
    with pytest.raises(Conflict, match="taken"):
        await decisions.create(id="plan", **PLAN | {"title": "Launch"})
    await decisions.create(id="next", **PLAN)
    assert [d.id async for d in decisions.all()] == ["next", "plan"]


async def test_one_of_twelve_patches_wins_and_the_old_response_cannot_be_reviewed(market):
    decisions = market.client.decisions
    await decisions.create(id="plan", **PLAN)
    await decisions.respond("plan", option_id="now", **FIRST)
    options = [{"id": "never", "label": "Drop it"}]
    patches = (decisions.patch("plan", options=options, reason=f"r{n}", **FIRST) for n in range(12))
    outcomes = await asyncio.gather(*patches, return_exceptions=True)

    assert sum(isinstance(outcome, Conflict) for outcome in outcomes) == 11
    now = await decisions.get("plan")
    assert (now.revision, now.status) == (2, "needs_reconsideration")
    assert [option.id for option in now.response.asked.options] == ["now", "later"]
    assert (await decisions.state()).attention
    with pytest.raises(Conflict):
        await decisions.review("plan", verdict="accept", reason="fine", expected_revision=2)
    with pytest.raises(Invalid, match="no option"):
        await decisions.respond("plan", option_id="now", expected_revision=2)
    await decisions.respond("plan", option_id="never", expected_revision=2)
    review = {"verdict": "accept", "reason": "fine", "expected_revision": 2}
    with pytest.raises(Conflict, match="newer response"):
        await decisions.review("plan", **review, response_id=now.response.id)


async def test_what_a_decision_refers_to_exists_and_refers_back(market):
    decisions = market.client.decisions
    for refused, fields in [
        (NotFound, {"task_id": "none"}),
        (NotFound, {"supersedes_id": "none"}),
        (Invalid, {"supersedes_id": "a"}),
    ]:
        with pytest.raises(refused):
            await decisions.create(id="a", **PLAN, **fields)
    await decisions.create(id="a", **PLAN)
    await decisions.create(id="b", supersedes_id="a", **PLAN)
    await decisions.create(id="c", supersedes_id="b", **PLAN)
    with pytest.raises(Invalid, match="by way of"):
        await decisions.patch("a", supersedes_id="c", reason="loop", **FIRST)

    async def related():
        return [(await decisions.get(id)).related_decision_ids for id in "abc"]

    assert await related() == [["b"], ["a", "c"], ["b"]]
    await decisions.patch("c", supersedes_id="a", reason="older", **FIRST)
    await decisions.patch("b", supersedes_id=None, reason="apart", **FIRST)
    assert await related() == [["c"], [], ["a"]]


async def test_requesters_see_their_own_and_only_arbiters_decide(market):
    alice, bob = await market.add_client("alice"), await market.add_client("bob")
    judge = await market.add_client("judge", "arbiter")
    await alice.submit("work", 1, id="job", submission="batch")
    await alice.decisions.create(id="own", requires_authorization=True, **PLAN)
    await market.client.decisions.create(id="about", task_id="alice/job", **PLAN)

    async def listed(client, **query):
        return [decision.id async for decision in client.decisions.all(limit=1, **query)]

    assert await listed(alice) == await listed(judge) == ["about", "own"]
    assert await listed(judge, oldest_first=True, attention=True) == ["own", "about"]
    for query in ({"task_id": "job"}, {"task_id": "alice/job"}, {"submission": "batch"}):
        assert await listed(judge, **query) == ["about"]
    assert await listed(bob) == [] and not (await bob.decisions.state()).attention
    assert (await bob.decisions.notifications()).notifications == []
    with pytest.raises(NotFound):
        await bob.decisions.get("own")
    with pytest.raises(NotFound):
        await bob.decisions.create(task_id="alice/job", **PLAN)
    with pytest.raises(Forbidden):
        await alice.decisions.patch("about", title="Mine", reason="mine", **FIRST)
    with pytest.raises(Forbidden):
        await alice.decisions.respond("own", option_id="now", **FIRST)
    with pytest.raises(Conflict, match="separate act"):
        await judge.decisions.respond_and_accept("own", option_id="now", **FIRST)
    await judge.decisions.respond("own", text="neither", **FIRST)
    assert await listed(alice, status="pending_review") == ["own"]
    assert (await alice.decisions.state()).counts["open"] == 1
