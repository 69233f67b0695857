"""Work and answers that travel several to a message."""

import json
import threading

import pytest
from support.shortcuts import UNCHECKED, agent_of, echo, raw_agent, run, run_all, sql

from bidproof import Invalid
from bidproof.protocol.keys import Key
from bidproof.protocol.packs import MAX_PACKED_ANSWERS, AnswersTaken
from bidproof_auctioneer.rules import runs
from bidproof_executor.held.answers import HeldAnswers
from bidproof_executor.rules import answer_body, work_of
from bidproof_verifier.rules import verdicts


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


@pytest.mark.parametrize(("rules", "status"), [(runs, "failed"), (verdicts, "disputed")])
async def test_an_answer_that_is_set_aside_is_not_asked_for_without_end(
    market, monkeypatch, rules, status
):
    def failing(*_):
        raise RuntimeError

    monkeypatch.setattr(rules, "inspect", failing)
    await market.add_agents(echo(), 2)

    task = await run(market, max_rounds=1, verify={"min_verifiers": 1, "wait": 1})

    assert task.status == status


async def test_a_job_that_fails_or_hangs_holds_up_no_other_of_its_pack(market):
    release = threading.Event()

    def handler(job):
        match job.input:
            case 10:
                raise KeyError
            case 11:
                return {"not JSON"}
            case 12:
                return "x" * 20_000
            case 13:
                (job.out / "made").write_text("by 13")
            case 14:
                release.wait(60)
        return job.input

    await market.add_agent(agent_of(handler, slots=40))
    task = {"capability": "work", "verify": UNCHECKED, "max_rounds": 1}
    await run_all(market.client, [task] * 20)  # so that it may be given all the rest at once
    rows = [{**task, "id": f"t{n}", "input": n, "reuse": {"row": str(n)}} for n in range(30)]
    await market.client.submit_many(rows)

    done = {n: await market.client.wait(f"t{n}") for n in range(30) if n != 14}
    release.set()

    failed = {n: each.error.failure_class for n, each in done.items() if each.error}
    assert failed == {10: "execution_error", 11: "invalid_output"}
    assert [n for n, each in done.items() if each.output != n] == [10, 11, 12]
    assert list(done[13].output_files) == ["made"]
    assert (await market.client.wait("t14")).output == 14


async def test_a_dict_that_answers_to_any_attribute_is_an_output_like_the_others(market):
    class Dotted(dict):
        __getattr__ = dict.get

    async def handler(job):
        return [Dotted(n=7)] if job.input == 7 else [{"n": job.input}]

    await market.add_agent(agent_of(handler, slots=40))
    task = {"capability": "work", "verify": UNCHECKED, "max_rounds": 1}
    rows = [{**task, "input": n, "reuse": {"row": str(n)}} for n in range(8)]

    done = await run_all(market.client, rows)

    assert [each.output for each in done] == [[{"n": n}] for n in range(8)]


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_handler_that_returns_one_dict_again_and_again_is_answered_as_it_returned(
    market, is_async
):
    answer = {"seen": []}

    def fills_in(job):
        answer["seen"][:] = [job.input]
        return answer

    async def awaited(job):
        return fills_in(job)

    await market.add_agent(agent_of(awaited if is_async else fills_in, slots=1))
    rows = [{"capability": "work", "verify": UNCHECKED, "input": n} for n in range(100)]

    done = await run_all(market.client, rows)

    assert [each.output for each in done] == [{"seen": [n]} for n in range(100)]


async def test_every_answer_of_a_pack_is_kept_before_it_is_sent(market, monkeypatch):
    runs, kept, sent_unkept = [], set(), []
    keep, sign = HeldAnswers.keep, Key.sign

    def keeping(self, answered):
        keep(self, answered)
        kept.update(question.job.id for question, _ in answered)

    def signing(self, body):
        if (answer := json.loads(body))["task"] not in kept and not answer.get("reused"):
            sent_unkept.append(answer["task"])
        return sign(self, body)

    monkeypatch.setattr(HeldAnswers, "keep", keeping)
    monkeypatch.setattr(Key, "sign", signing)
    await market.add_agent(echo(runs))
    task = {"capability": "work", "verify": UNCHECKED}

    for numbers in (range(0, 200, 2), range(200)):
        rows = [{**task, "input": n, "reuse": {"row": str(n)}} for n in numbers]
        assert [each.output for each in await run_all(market.client, rows)] == list(numbers)

    assert (len(runs), sent_unkept) == (200, [])
