import json

import pytest
from support.model_server import StandIn, error
from support.shortcuts import UNCHECKED, run

from bidproof import Agent
from bidproof_executor.handlers.llm import pace
from bidproof_executor.handlers.llm.handler import LlmHandler, LlmSettings


def model_agent(server, prompt, *, reviewing=False, slots=4):
    settings = LlmSettings(base_url=server.url, model="small", prompt=prompt)
    handler, agent = LlmHandler(settings, reviewing=reviewing), Agent(slots=slots)
    register = agent.reviewer if reviewing else agent.handler
    register("work", wait_turn=handler.wait_turn)(handler)
    return agent


@pytest.mark.market(heartbeat_seconds=20, lease_seconds=120)
async def test_a_minute_of_429_under_1000_tasks_slows_the_agent_and_costs_no_round(
    market, monkeypatch
):
    minute, slots, refused = 2, 8, []
    monkeypatch.setattr(pace, "FIRST_PAUSE_SECONDS", minute / 60)
    monkeypatch.setattr(pace, "LONGEST_PAUSE_SECONDS", minute)

    def answer(request):
        if request.at > server.requests[0].at + minute:
            return request.said("user")
        refused.append(request)
        return error(429, retry_after=minute / 60)

    with StandIn(answer) as server:
        await market.add_agent(model_agent(server, "{input}", slots=slots))
        terms = {"capability": "work", "verify": UNCHECKED, "max_rounds": 1}
        tasks = await market.client.submit_many({"input": n, **terms} for n in range(1000))
        # The oldest go first, so these include all that were refused.
        done = [task async for task in market.client.results(task.id for task in tasks[:100])]
        counts = (await market.client.progress()).counts

    assert [(task.output, task.round) for task in done] == [(str(n), 1) for n in range(100)]
    assert "failed" not in counts
    # The pause doubles six times in the minute. A busy machine can only make each wave later, or
    # let all the slots join it.
    assert 1 <= len(refused) <= 7 * slots


async def test_a_model_reviewers_reasons_reach_the_next_model(market):
    def write(request):
        return "Sorry, refunded." if "no apology" in request.said("user") else "Refunded."

    def judge(request):
        polite = "Sorry" in json.loads(request.said("user"))["result"]
        return json.dumps({"evidence": "polite" if polite else "no apology", "approved": polite})

    with StandIn(write) as writer, StandIn(judge) as reviewer:
        await market.add_agents(model_agent(writer, "Answer {text}"), 2)
        await market.add_agents(model_agent(reviewer, "It apologises.", reviewing=True), 2)
        task = await run(market, {"text": "Charged twice"}, verify={"method": "review"})

    assert (task.status, task.round, task.output) == ("accepted", 2, "Sorry, refunded.")


async def test_a_reply_that_fails_the_schema_is_never_accepted(market):
    with StandIn('{"label": 3}') as server:
        await market.add_agent(model_agent(server, "{input}"))
        schema = {"type": "object", "properties": {"label": {"type": "string"}}}
        task = await run(market, "a", verify=UNCHECKED, output_schema=schema, max_rounds=2)

    assert (task.status, len(server.requests)) == ("failed", 2)
    assert "fails output_schema at /label" in str(task.error)
