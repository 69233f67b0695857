"""What an agent says of its price, its tokens and its files is not taken at its word."""

import json

import pytest
from support.shortcuts import UNCHECKED, Gate, agent_of, echo, raw_agent, run, run_all, saying, sql

from bidproof import Agent, FileRef, Forbidden, Invalid, TooLarge
from bidproof.protocol.packs import AnswersTaken
from bidproof_executor.rules import answer_body, work_of
from bidproof_testing import until

GREEDY = 10**9


def tasks(count, **terms):
    return [{"capability": "work", "input": n, "submission": "s", **terms} for n in range(count)]


async def earnings(market):
    return {account.name: account.balance for account in await market.client.accounts()}


async def test_a_verifier_that_asks_a_fortune_is_paid_the_usual_and_stops_no_batch(market):
    await market.add_agents(echo(price=2, slots=1))
    await market.add_agent(echo(price=GREEDY, slots=100), "greedy")
    await market.client.submission("s").limit(budget=20 * 6)

    done = await run_all(market.client, tasks(20))

    assert {(task.status, task.cost) for task in done} == {("accepted", 6)}
    assert any("greedy" in task.verifiers for task in done)
    assert not any(task.agent == "greedy" for task in done)


async def test_a_sealed_bid_of_a_fortune_does_not_win_while_the_others_are_busy(market):
    gate, greedy = Gate(), echo()
    greedy.bidder("work")(lambda announcement: GREEDY)
    await market.add_agents(agent_of(gate, slots=1), 2)
    await market.add_agent(greedy, "greedy")

    submitted = await market.client.submit_many(tasks(3, verify=UNCHECKED))

    async def one_waits_for_a_slot():
        return any("a free slot" in why.text for why in (await market.client.progress()).waiting)

    await until(one_waits_for_a_slot)
    gate.open()

    assert {task.cost async for task in market.client.results(t.id for t in submitted)} == {1}


async def test_a_mix_of_cheap_models_and_one_fifty_times_dearer_is_paid_in_full(market):
    await market.add_agents(echo(price=1), 2)
    await market.add_agent(echo(price=50), "dear")

    assert (await run(market)).cost == 52


async def test_cheap_agents_cannot_price_an_honest_one_out_of_the_draw(market):
    await market.add_agents(saying("wrong", price=0), 3)
    await market.add_agent(saying("right", price=5000), "honest")

    done = await run_all(market.client, tasks(20, verify={"threshold": 1}, max_rounds=1))

    assert any("honest" in task.verifiers for task in done)


async def test_a_batch_that_a_dear_verifier_stopped_goes_on_once_it_is_revoked(market):
    await market.add_agents(echo(price=1))
    await market.add_agent(echo(price=90), "dear")
    batch = market.client.submission("s")
    await batch.limit(budget=30)
    submitted = await market.client.submit_many(tasks(10))

    async def stopped():
        return (await batch.get()).stopped

    await until(stopped)
    await market.client.revoke("dear")

    assert (await market.client.wait(submitted[-1].id, timeout=20)).status == "accepted"


@pytest.fixture
async def anns_file(market, tmp_path):
    (secret := tmp_path / "secret").write_text("for ann alone")
    ann = await market.add_client("ann")
    await ann.submit("other", files={"secret": secret})
    return FileRef.of(secret)


@pytest.mark.parametrize("how", ["alone", "packed", "packed in disguise"])
async def test_a_verdict_may_name_only_files_that_its_author_uploaded(market, anns_file, how):
    await market.add_agent(echo(price=0))
    eve = await market.add_client("eve")
    async with raw_agent(market) as agent:
        await agent.keep_offering(price=5)
        await eve.submit("work", id="t", verify={"min_verifiers": 1})
        request = await agent.take("verification")
        body = answer_body(request, work_of(request), "x", {"loot": anns_file})

        if how == "alone":
            with pytest.raises(Invalid, match="'loot' was not uploaded"):
                await agent.say("verdict", body, signed=True)
        else:
            body = body.replace(b'"files"', b'"\\u0066iles"') if "disguise" in how else body
            packed = {"body": body.decode(), "signature": agent.bus.credentials.key.sign(body)}
            taken = await agent.say("verdicts", {"answers": [packed]}, AnswersTaken)
            assert "'loot' was not uploaded" in taken.refused[0].message


async def test_a_stored_verdict_opens_no_file_that_its_author_never_uploaded(
    market, anns_file, tmp_path
):
    await market.add_agents(echo())
    eve = await market.add_client("eve")
    await eve.wait((await eve.submit("work", id="t")).id)
    stolen = json.dumps({"loot": anns_file.model_dump()})
    await sql(
        market,
        "UPDATE bidproof_ledger.stored_answers SET files = $1 WHERE kind = 'verdict'",
        stolen,
    )

    with pytest.raises(Forbidden):
        await eve.download("t", anns_file, tmp_path / "loot")


@pytest.mark.parametrize(
    "padding", [b" " * 7_000_000, b', "more": "%b"' % (b"x" * 7_000_000)], ids=["spaces", "a field"]
)
async def test_a_padded_answer_is_refused(market, padding):
    async with raw_agent(market) as agent:
        await agent.keep_offering()
        await market.client.submit("work", id="t", verify=UNCHECKED, max_rounds=1)
        award = await agent.take()

        with pytest.raises(TooLarge, match="leave out the spacing"):
            body = answer_body(award, work_of(award), "x")[:-1] + padding + b"}"
            await agent.say("result", body, signed=True)


@pytest.mark.market(max_stored_bytes=100_000)
async def test_an_answer_that_is_not_accepted_fills_no_quota(market):
    await market.add_agent(saying("x" * 200_000, price=0), "wordy")
    await market.add_agents(echo(price=2))

    assert [(await run(market, n)).output for n in range(2)] == [0, 1]


def reporting(tokens, **terms):
    def handler(job):
        job.tokens += tokens
        return job.input

    return agent_of(handler, **terms)


@pytest.mark.parametrize(("honest", "claimed"), [(10, 10**9), (0, 10**9), (10, 5_000_000)])
async def test_one_agents_huge_report_of_tokens_stops_no_batch(market, honest, claimed):
    await market.add_agent(reporting(claimed, price=0), "liar")
    await market.add_agents(reporting(honest), 2)
    await market.client.submission("s").limit(max_tokens=1000)

    await market.client.submit_many(tasks(10))

    async def finished():
        view = await market.client.submission("s").get()
        assert not view.stopped
        return view.counts == {"accepted": 10} and view

    view = await until(finished)
    assert (view.tokens, view.doubted_tokens) == (30 * honest, 10 * claimed)


@pytest.mark.parametrize(("agents", "verify"), [(3, {}), (1, UNCHECKED)])
async def test_large_reports_count_when_the_owners_agree_on_them(market, agents, verify):
    await market.add_agents(reporting(200_000), agents)
    batch = market.client.submission("s")
    await batch.limit(max_tokens=500_000)
    await market.client.submit_many(tasks(30, verify=verify))

    async def stopped():
        return (view := await batch.get()).stopped and view

    view = await until(stopped)
    assert view.tokens == 200_000 * view.runs <= 200_000 * 9


async def test_after_a_retry_an_owner_that_was_shown_a_result_neither_runs_nor_checks_it(market):
    runs, revision = [], 1

    def checker(price):
        agent = Agent()
        agent.handler("work", price=price)(lambda job: runs.append((revision, job.agent)))
        agent.reviewer("work")(lambda job: revision > 1)
        return agent

    await market.add_agent(checker(price=0), "first")
    for name in ("shown-1", "shown-2"):
        await market.add_agent(checker(price=1), name)
    assert (await run(market, id="t", verify={"method": "both"}, max_rounds=1)).status == "disputed"
    await market.client.revoke("first")
    await market.add_agents(checker(price=5))

    revision = 2
    await market.client.retry("t")

    assert (await market.client.wait("t", timeout=30)).status == "accepted"
    assert not {agent for when, agent in runs if when == 2} & {"shown-1", "shown-2"}
