"""Bindings, messages and facts, with a consultant that speaks the protocol by hand."""

import asyncio

import pytest
from support.decisions import FIRST, PLAN, accepted_and_bound, restart
from support.shortcuts import raw_agent

from bidproof import Client, Conflict, Forbidden, NotFound
from bidproof.errors import Unauthorized
from bidproof.runtime.config import ServiceFolder
from bidproof_testing.market import until


async def statuses(market, id="plan"):
    return [message.status for message in (await market.client.decisions.consultation(id)).messages]


async def test_a_message_is_repeated_until_claimed_and_holds_up_completion(market):
    decisions = market.client.decisions
    async with raw_agent(market) as agent:
        await accepted_and_bound(market)
        await decisions.create(id="other", **PLAN)
        for refused in (
            decisions.consult("other", "unbound"),
            decisions.bind("other", consultant="raw", thread_id="thread-plan", **FIRST),
            decisions.bind("plan", consultant="raw", thread_id="second", **FIRST),
            decisions.consult("plan", "redirected", thread_id="second"),
        ):
            with pytest.raises(Conflict):
                await refused
        first = await decisions.consult("plan", "Why?", client_key="k")
        assert await decisions.consult("plan", "Why?", client_key="k") == first
        second = await decisions.consult("plan", "And then?")
        await restart(market)
        agent.heard.clear()
        await until(lambda: len(agent.told("consultation")) > 1)
        assert {told["message"]["id"] for told in agent.told("consultation")} == {first.id}
        with pytest.raises(Conflict, match="queued"):
            await decisions.complete("plan", conclusion="done", **FIRST)

        claim = {"id": "plan", "message_id": first.id, "claim": "mine"}
        await agent.say("claim_message", claim)
        with pytest.raises(Conflict, match="another claim"):
            await agent.say("claim_message", claim | {"claim": "a twin's"})
        for _ in range(2):
            await agent.say("reply_message", claim | {"text": "Because."})
        await until(lambda: agent.told("consultation")[-1]["message"]["id"] == second.id)
        assert agent.told("consultation")[-1]["thread"][0]["reply"] == "Because."

    await decisions.resolve_message("plan", second.id, "abandon")
    await decisions.complete("plan", conclusion="done", **FIRST)
    assert (await decisions.consultation("plan")).read_only
    assert [binding.decision_id for binding in (await decisions.bindings()).bindings] == ["plan"]


@pytest.mark.market(lease_seconds=0.6, heartbeat_seconds=0.2)
async def test_a_silent_claim_becomes_uncertain_until_a_person_retries_it(market):
    async def is_uncertain():
        return await statuses(market) == ["uncertain"]

    async with raw_agent(market) as agent:
        await accepted_and_bound(market)
        message = await market.client.decisions.consult("plan", "Why?")
        claim = {"id": "plan", "message_id": message.id, "claim": "lost"}
        await agent.say("claim_message", claim)
        await until(is_uncertain)
        agent.heard.clear()

        await market.client.decisions.resolve_message("plan", message.id, "retry")

        await until(lambda: agent.told("consultation"))
        await agent.say("claim_message", claim | {"claim": "new"})
        await until(is_uncertain)
        await agent.say("reply_message", claim | {"claim": "new", "text": "Late."})
        assert await statuses(market) == ["completed"]


async def test_of_a_racing_message_and_completion_exactly_one_succeeds(market):
    decisions = market.client.decisions
    await market.enroll("raw")
    for round in range(4):
        id = (await accepted_and_bound(market, f"plan-{round}")).id
        racers = [decisions.consult(id, "Wait"), decisions.complete(id, conclusion="done", **FIRST)]
        outcomes = await asyncio.gather(*racers[:: (-1) ** round], return_exceptions=True)
        assert sorted(isinstance(outcome, Conflict) for outcome in outcomes) == [False, True]


async def test_an_answered_fact_reaches_the_consultant_and_changes_no_status(market):
    decisions = market.client.decisions
    advisor = (await market.add_client("advisor", "agent")).decisions
    await accepted_and_bound(market, consultant="advisor")
    await decisions.create(id="other", **PLAN)
    fact = await advisor.request_facts("plan", "Is the build green?")
    with pytest.raises(NotFound):
        await decisions.answer_facts("other", fact.id, "Yes", ["build 7"])
    for forbidden in (
        advisor.get("other"),
        advisor.answer_facts("plan", fact.id, "Yes", ["trust me"]),
        advisor.patch("plan", requires_authorization=True, reason="mine", **FIRST),
    ):
        with pytest.raises(Forbidden):
            await forbidden

    answered = await decisions.answer_facts("plan", fact.id, "Yes", ["build 7"])

    assert await decisions.answer_facts("plan", fact.id, "Yes", ["build 7"]) == answered
    thread = await advisor.consultation("plan")
    assert thread.facts == [answered]
    assert [(m.kind, "build 7" in m.text) for m in thread.messages] == [("facts", True)]
    assert (await decisions.get("plan")).status == "accepted"


async def test_a_credential_serves_one_decision_and_only_reads_after_completion(market):
    decisions = market.client.decisions
    await market.enroll("raw")
    await accepted_and_bound(market)
    await accepted_and_bound(market, "other")
    creds = ServiceFolder(market.home.of_service("gateway")).creds
    async with Client.connect(market.nats.url, creds) as gateway:
        replaced = (await gateway.on_behalf_of(await decisions.credential("plan"))).decisions
        holder = (await gateway.on_behalf_of(await decisions.credential("plan"))).decisions
        with pytest.raises(Unauthorized):
            await replaced.get("plan")
        for forbidden in (
            holder.get("other"),
            holder.page(),
            holder.respond("plan", option_id="now", **FIRST),
            holder.patch("plan", task_id="job", reason="mine", **FIRST),
        ):
            with pytest.raises(Forbidden):
                await forbidden
        await holder.request_facts("plan", "Green?")
        await holder.patch("plan", question="Which week?", reason="clearer", **FIRST)
        await decisions.complete("plan", conclusion="dropped", expected_revision=2)

        with pytest.raises(Forbidden, match="only reads"):
            await holder.request_facts("plan", "Still green?")
        assert [entry.by for entry in await holder.history("plan")][-2:] == ["raw", "admin"]
