"""Work and answers that travel several to a message."""

import json

import pytest
from support.shortcuts import UNCHECKED, echo, raw_agent, run_all, sql

from bidproof import Invalid
from bidproof.protocol.packs import MAX_PACKED_ANSWERS, AnswersTaken
from bidproof_auctioneer.rules import runs
from bidproof_executor.rules import answer_body, work_of


def packed(agent, award, output, **changes):
    body = json.dumps(json.loads(answer_body(award, work_of(award), output)) | changes)
    return {"body": body, "signature": agent.bus.credentials.key.sign(body.encode())}


async def awarded(market, agent, count):
    await agent.keep_offering(slots=count)
    await market.client.submit_many(
        {"id": f"t{n}", "capability": "work", "verify": UNCHECKED} for n in range(count)
    )
    return [await agent.take() for _ in range(count)]


async def test_each_answer_of_a_pack_is_taken_or_refused_as_if_it_came_alone(market):
    async with raw_agent(market) as agent:
        first, second, third = await awarded(market, agent, 3)
        answers = [
            packed(agent, first, "é"),
            packed(agent, first, "again"),
            {"body": "{", "signature": ""},
            packed(agent, second, 2, round=9),
            packed(agent, third, 3),
        ]

        taken = await agent.say("results", {"answers": answers}, AnswersTaken)

    codes = {place: problem.code for place, problem in taken.refused.items()}
    assert codes == {1: "conflict", 2: "invalid", 3: "invalid"}
    assert [(await market.client.wait(a.task)).output for a in (first, third)] == ["é", 3]
    stored = await sql(market, "SELECT body, signature FROM bidproof_ledger.answers")
    assert {(row["body"].decode(), row["signature"]) for row in stored} == {
        (answers[place]["body"], answers[place]["signature"]) for place in (0, 4)
    }


async def test_a_bad_signature_ends_a_pack_and_costs_no_work(market):
    async with raw_agent(market) as agent:
        awards = await awarded(market, agent, 3)
        answers = [packed(agent, award, place) for place, award in enumerate(awards)]
        forged = answers[1] | {"signature": answers[0]["signature"]}

        taken = await agent.say(
            "results", {"answers": [answers[0], forged, answers[2]]}, AnswersTaken
        )
        assert {place: p.code for place, p in taken.refused.items()} == dict.fromkeys(
            (1, 2), "forbidden"
        )

        taken = await agent.say("results", {"answers": answers[1:]}, AnswersTaken)
        assert not taken.refused
        with pytest.raises(Invalid, match=str(MAX_PACKED_ANSWERS)):
            await agent.say("results", {"answers": [forged] * (MAX_PACKED_ANSWERS + 1)})


async def test_an_answer_that_spoils_a_pack_takes_no_other_with_it(market, monkeypatch):
    inspect = runs.inspect

    def failing_on_one(state, order, lease, request):
        if request.body.output == 150:
            raise RuntimeError
        return inspect(state, order, lease, request)

    monkeypatch.setattr(runs, "inspect", failing_on_one)
    await market.add_agent(echo())
    task = {"capability": "work", "verify": UNCHECKED, "max_rounds": 1}

    done = await run_all(market.client, [{**task, "input": n} for n in range(300)])

    assert [task.input for task in done if task.status != "accepted"] == [150]
    aside = await sql(market, "SELECT source FROM bidproof_auctioneer.set_aside")
    assert "result" in {row["source"].rpartition(".")[2] for row in aside}
