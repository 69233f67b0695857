import json

import pytest
from stand_in import StandIn, error
from support import UNCHECKED, run, run_all

from bidproof import Agent
from bidproof_executor.handlers import llm_pace
from bidproof_executor.handlers.llm import LlmHandler, LlmSettings


def model_agent(server, prompt, *, reviewing=False, slots=4):
    settings = LlmSettings(base_url=server.url, model="small", prompt=prompt)
    handler, agent = LlmHandler(settings, reviewing=reviewing), Agent(slots=slots)
    register = agent.reviewer if reviewing else agent.handler
    register("work", wait_turn=handler.wait_turn)(handler)
    return agent


@pytest.mark.market(lease_seconds=20)
async def test_a_minute_of_429_under_1000_tasks_slows_the_agent_and_costs_no_round(
    market, monkeypatch
):
    minute, slots, refused = 2, 8, []
    monkeypatch.setattr(llm_pace, "FIRST_PAUSE_SECONDS", minute / 60)
    monkeypatch.setattr(llm_pace, "LONGEST_PAUSE_SECONDS", minute)

    def answer(request):
        if request.at > server.requests[0].at + minute:
            return request.said("user")
        refused.append(request)
        return error(429, retry_after=minute / 60)

    with StandIn(answer) as server:
        await market.add_agent(model_agent(server, "{input}", slots=slots))
        terms = {"capability": "work", "verify": UNCHECKED, "max_rounds": 1}
        done = await run_all(market.client, [{"input": n, **terms} for n in range(1000)])

    assert {(task.status, task.round) for task in done} == {("accepted", 1)}
    assert sorted(int(task.output) for task in done) == list(range(1000))
    # One wave from the slots, then one request for each doubling of the pause.
    assert 1 <= len(refused) <= slots + 6
    assert len(server.requests) == 1000 + len(refused)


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
