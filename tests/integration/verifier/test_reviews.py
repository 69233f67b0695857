import json

import pytest
from support.shortcuts import agent_of, events_of, raw_agent, run, saying, waiting_reason

from bidproof import Agent, Forbidden, Invalid, Review
from bidproof.protocol.work import Fetched
from bidproof_executor.rules import work_of

REVIEW = {"method": "review"}
LABEL = {"type": "object", "required": ["label"], "properties": {"label": {"enum": ["a", "b"]}}}


def reviewing(judge, agent=None, **terms):
    agent = agent or Agent()
    agent.reviewer("work", **terms)(judge)
    return agent


def wants(expected, seen=None):
    def judge(job):
        if seen is not None:
            seen.append(job)
        return Review(approved=job.result == expected, evidence=f"it says {job.result}")

    return judge


async def balances(market):
    return {account.name: account.balance for account in await market.client.accounts()}


async def test_a_rejected_draft_is_redone_with_the_reviewers_reasons(market):
    seen, rewrites = [], []
    await market.add_agent(saying("draft", price=0), "hasty")
    await market.add_agent(saying("final", rewrites, price=5), "careful")
    for name in ("r1", "r2"):
        await market.add_agent(reviewing(wants("final", seen), price=2), name)

    done = await run(market, "topic", verify=REVIEW)

    assert (done.output, done.basis, done.verifiers) == ("final", "consensus", ["r1", "r2"])
    assert [job.feedback for job in rewrites] == [["it says draft"] * 2]
    assert [(r.round, r.approved, r.evidence) for r in done.reviews] == [
        *[(1, False, "it says draft")] * 2,
        *[(2, True, "it says final")] * 2,
    ]
    assert {(job.input, tuple(job.feedback)) for job in seen} == {("topic", ())}
    assert await balances(market) == {
        "agent:careful": 5,
        "agent:r1": 4,
        "agent:r2": 4,
        "requester:admin": -13,
    }
    assert done.cost == 13


async def test_a_task_waits_for_reviewers_and_an_owner_cannot_review_its_own(market):
    await market.add_agent(reviewing(lambda job: True, saying("x")), "both-ways")
    await market.add_agent(saying("x", price=9), "no-reviewer")

    await market.client.submit("work", id="t", verify=REVIEW)

    await waiting_reason(market, "t", "needs 2 independent reviewers for work, 0 are online")


async def test_a_reviewer_that_returns_no_verdict_has_not_voted(market):
    await market.add_agent(saying("x"))
    await market.add_agent(reviewing(lambda job: {"approved": "yes"}))

    done = await run(market, verify={**REVIEW, "min_verifiers": 1, "wait": 0.3})

    assert (done.status, done.reviews) == ("disputed", [])
    assert "approved" in done.error.message


async def test_a_reviewer_sees_the_result_but_not_its_author_and_signs_what_it_saw(market):
    await market.add_agent(saying("the work"), "author")
    async with raw_agent(market) as reviewer:
        await reviewer.keep_offering(price=None, review_price=1)
        await market.client.submit("work", id="t", verify={**REVIEW, "min_verifiers": 1})
        request = await reviewer.take("verification")
        fetch = {"work": work_of(request), "part": "result"}

        result = await reviewer.say("fetch", fetch, Fetched)

        assert result.output == "the work"
        assert "author" not in result.model_dump_json() + json.dumps(reviewer.told("verification"))
        with pytest.raises(Invalid, match="result_hash"):
            await reviewer.answer(request, {"approved": True}, result_hash="0" * 64)
        await reviewer.answer(await reviewer.take("verification"), {"approved": True})
        assert (await market.client.wait("t")).status == "accepted"


async def test_under_both_a_verifier_recomputes_blind_and_then_reviews(market):
    steps = []

    def compute(job):
        steps.append((job.agent, "compute", job.result))
        return 42

    def judge(job):
        steps.append((job.agent, "review", job.result))
        return True

    await market.add_agents(reviewing(judge, agent_of(compute), price=10))

    done = await run(market, verify={"method": "both"})

    assert [step[1:] for step in steps] == [("compute", None)] * 3 + [("review", 42)] * 2
    assert sorted(agent for agent, *_ in steps[3:]) == done.verifiers
    assert done.cost == 1 + 2 * (1 + 10)


async def test_under_both_agreement_is_not_enough_and_nobody_recomputes_after_seeing(market):
    steps = []

    def compute(job):
        steps.append((job.agent, job.round, "compute"))
        return "same"

    def judge(job):
        steps.append((job.agent, job.round, "review"))
        return Review(approved=False, evidence="unsafe")

    await market.add_agents(reviewing(judge, agent_of(compute)), 4)

    done = await run(market, verify={"method": "both", "wait": 0.3}, max_rounds=3)

    assert (done.status, done.output) == ("disputed", None)
    awards = await events_of(market, done.id, "awarded")
    executions = {(award.detail["agent"], award.round, "compute") for award in awards}
    exposed = set()
    for step in steps:
        agent, round, kind = step
        assert kind == "review" or step in executions or agent not in exposed
        if kind == "review" or (step in executions and round > 1):
            exposed.add(agent)
    assert len(executions) > 1


async def test_under_both_a_verifier_that_disagrees_is_never_shown_the_result(market):
    await market.add_agent(saying("x", price=0), "worker")
    async with raw_agent(market) as verifier:
        await verifier.keep_offering(price=5, review_price=1)
        verify = {"method": "both", "min_verifiers": 1}
        await market.client.submit("work", id="t", verify=verify, max_rounds=1)
        request = await verifier.take("verification")
        with pytest.raises(Forbidden, match="only a reviewer"):
            await verifier.say("fetch", {"work": work_of(request), "part": "result"})

        await verifier.answer(request, "y")

        assert (await market.client.wait("t")).status == "disputed"
        assert {told["method"] for told in verifier.told("verification")} == {"recompute"}


async def test_the_executor_checks_the_output_schema(market):
    await market.add_agent(saying({"label": "c"}, price=0), "sloppy")
    await market.add_agents(saying({"label": "a"}, price=5))

    done = await run(market, output_schema=LABEL)

    (abandoned,) = await events_of(market, done.id, "abandoned")
    assert abandoned.detail["failure_class"] == "invalid_output"
    assert "fails output_schema at /label" in abandoned.detail["message"]
    assert done.output == {"label": "a"}
    assert "sloppy" not in done.verifiers


async def test_the_service_checks_the_output_schema_again(market):
    async with raw_agent(market) as agent:
        await agent.keep_offering()
        terms = {"output_schema": LABEL, "verify": {"method": "none"}, "max_rounds": 1}
        await market.client.submit("work", id="t", **terms)

        with pytest.raises(Invalid, match="output_schema"):
            await agent.answer(await agent.take(), {"label": "c"})

    assert (await market.client.wait("t")).error.failure_class == "invalid_output"
    assert await balances(market) == {}


@pytest.mark.parametrize("schema", [{"type": "nope"}, {"$ref": "other.json"}, {"pattern": "(?=a)"}])
async def test_a_schema_that_is_wrong_or_refers_elsewhere_is_refused(market, schema):
    with pytest.raises(Invalid, match="output_schema: not a usable JSON Schema"):
        await market.client.submit("work", output_schema=schema)
