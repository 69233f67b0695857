"""A model's server misbehaves, and the batch still ends, says why, and loses nothing."""

import pytest
from support.model_server import TOKENS, Reply, StandIn, error

from bidproof import Agent
from bidproof_executor.handlers.llm import pace
from bidproof_executor.handlers.llm.handler import LlmHandler, LlmSettings

UNCHECKED = {"method": "none"}
NO_CREDIT = Reply({"error": {"message": "Top up, please.", "code": "insufficient_quota"}}, 429)


def model_agent(server, model="small"):
    settings = LlmSettings(base_url=server.url, model=model, prompt="{input}")
    handler, agent = LlmHandler(settings, reviewing=False), Agent(slots=2)
    agent.handler("work", wait_turn=handler.wait_turn)(handler)
    return agent


@pytest.mark.parametrize("reply", [error(429, "Request too large"), error(504, "Timed out")])
async def test_one_hopeless_row_fails_with_the_servers_words(batches, market, monkeypatch, reply):
    monkeypatch.setattr(pace, "FIRST_PAUSE_SECONDS", 0.01)
    with StandIn(lambda request: reply if request.said("user") == "bad" else "fine") as server:
        await market.add_agent(model_agent(server))
        ran = await batches.run(["a", "bad", "c"], verify=UNCHECKED)

    assert ran.column("status") == ["accepted", "failed", "accepted"]
    assert reply.body["error"]["message"] in str(ran.column("error")[1])


@pytest.mark.parametrize(("names", "left"), [("a", "pending"), ("abc", "verifying")])
async def test_a_batch_stops_without_credit_and_resumes(batches, market, names, left):
    terms = {"verify": UNCHECKED if names == "a" else {"on_dispute": "fail"}}
    rows = ["x", "y", "z"]
    with StandIn(lambda request: NO_CREDIT if request.body["model"] == "a" else "fine") as server:
        for name in names:
            await market.add_agent(model_agent(server, name), name)
        stopped = await batches.run(rows, **terms)
        server.answer = "fine"
        resumed = await batches.run(rows, **terms)

    assert stopped.column("status") == [left] * 3
    assert "a has stopped" in stopped.said
    assert "Top up, please." in stopped.said
    assert resumed.column("status") == ["accepted"] * 3


@pytest.mark.parametrize(("limits", "calls"), [({}, 6), ({"max_runs": 3}, 3)])
async def test_a_repair_counts_as_a_run_and_keeps_within_the_limit(batches, market, limits, calls):
    with StandIn(lambda request: "7" if "last reply" in request.said("user") else "[]") as server:
        await market.add_agent(model_agent(server))
        terms = {"verify": UNCHECKED, "output_schema": {"type": "integer"}}
        ran = await batches.run(["x", "y", "z"], **terms, limits=limits)

    view = ran.submission
    assert (len(server.requests), view.runs, view.tokens) == (calls, calls, calls * TOKENS)
    assert "failed" not in ran.column("status")


async def test_a_file_that_a_model_cannot_take_is_bad_input_and_no_run(market, tmp_path):
    (file := tmp_path / "a.docx").write_bytes(b"PK\0")
    with StandIn("fine") as server:
        await market.add_agent(model_agent(server))
        files = {file.name: await market.client.upload(file)}
        await market.client.submit("work", "x", id="t", files=files, submission="s")
        task = await market.client.wait("t")

    view = await market.client.submission("s").get()
    assert (task.error.failure_class, view.runs, server.requests) == ("invalid_input", 0, [])
