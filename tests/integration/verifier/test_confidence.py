import json
import threading

import pytest
from support.shortcuts import (
    UNCHECKED,
    Gate,
    agent_of,
    echo,
    event_types,
    events_of,
    raw_agent,
    run,
    run_all,
    saying,
    sql,
)

from bidproof import Invalid, check_receipt
from bidproof_testing.market import until
from bidproof_verifier.trust import Trust

SURE = {"confidence": 0.99}


def tasks(prefix, count, *, known=False, **terms):
    common = {"capability": "work", "verify": SURE, "submission": "batch", **terms}
    ids = [f"{prefix}{n}" for n in range(count)]
    return [{"id": id, "input": id, "expected": id if known else None, **common} for id in ids]


def turncoat(turned, runs=None, **terms):
    def handler(job):
        if runs is not None:
            runs.append(job)
        return f"not {job.input}" if turned.is_set() else job.input

    return agent_of(handler, **terms)


@pytest.fixture
def no_random_audits(monkeypatch):
    monkeypatch.setattr(Trust, "wants_audit", lambda *_: False)


async def capability_of(market, name):
    agents = await market.client.agents()
    return next(a for a in agents if a.principal.name == name).capabilities["work"]


async def earn_trust(market, name):
    """Give an agent known answers until its results stand alone."""
    for step in range(30):
        done = await run_all(market.client, tasks(f"{name}-{step}-", 50, known=True, agent=name))
        if all(task.basis == "reputation" for task in done):
            return
    pytest.fail(f"{name} never earned trust")


async def audits_done(market):
    async def none_open():
        return not (await market.client.submission("batch").get()).audits

    await until(none_open, timeout=60)


async def test_a_newcomer_is_checked_and_a_trusted_agent_stands_alone(market, no_random_audits):
    runs = []
    await market.add_agent(echo(runs, price=0), "steady")
    await market.add_agents(echo(runs, price=5), 3)
    first = await run(market, "x", verify=SURE)
    assert (first.basis, first.confidence >= 0.99) == ("consensus", True)

    await earn_trust(market, "steady")
    await market.kill_service("verifier")
    market.start_service("verifier")
    runs.clear()

    alone = await run(market, "y", verify=SURE)
    assert (alone.basis, alone.verifiers, len(runs)) == ("reputation", [], 1)
    reliability = (await capability_of(market, "steady")).reliability
    assert 0.9 < reliability.low <= reliability.mean <= reliability.high


async def test_a_new_version_earns_its_trust_again(market, no_random_audits):
    old = await market.add_agent(echo(price=0), "steady")
    await market.add_agents(echo(price=5), 3)
    await earn_trust(market, "steady")

    await old.stop()
    await market.add_agent(echo(price=0, version="2"), "steady")

    assert (await run(market, "y", verify=SURE, agent="steady")).basis == "consensus"


async def test_the_likeliest_answer_is_accepted_whoever_gave_it_first(market):
    await market.add_agent(saying("lie", price=0), "liar")
    await market.add_agents(echo(price=2), 5)

    done = await run(market, "truth", verify=SURE)

    assert (done.output, done.round) == ("truth", 1)
    assert done.agent != "liar"
    assert (await capability_of(market, "liar")).rejected == 1
    assert "agent:liar" not in {account.name for account in await market.client.accounts()}


async def test_a_target_out_of_reach_is_disputed_with_the_best_answer(market):
    for name, answer in {"a": "yes", "b": "yes", "c": "no"}.items():
        await market.add_agent(saying(answer), name)

    done = await run(market, verify={"confidence": 0.999999})

    assert (done.status, done.output, done.best_answer.output) == ("disputed", None, "yes")
    assert 0.5 < done.confidence < 0.999999
    assert f"{done.confidence:.3f}" in done.error.message


async def test_an_agent_cannot_tell_a_task_with_a_known_answer(market):
    async with raw_agent(market) as agent:
        await agent.keep_offering(price=0)
        await market.client.submit("work", "q", id="t", verify=SURE)
        plain = await agent.take()
        await (await market.add_client("ann")).submit(
            "work", "q", id="t", verify=SURE, expected="A!"
        )
        known = await agent.take()

    ignored = {"auction": True, "announcement": {"auction", "requester"}}
    assert known.model_dump(exclude=ignored) == plain.model_dump(exclude=ignored)
    assert "A!" not in json.dumps(agent.told("award"))
    with pytest.raises(Invalid, match="expected needs"):
        await market.client.submit("work", expected=1, verify=UNCHECKED)


@pytest.mark.parametrize("verify", [{}, SURE])
async def test_agreement_never_beats_a_known_answer(market, verify):
    await market.add_agents(saying("wrong"))

    done = await run(market, expected="right", verify=verify)

    assert (done.output, done.basis, done.cost) == ("right", "known", 0)


async def test_a_trusted_agents_lone_result_that_fails_an_audit_is_not_paid(market, monkeypatch):
    audit = threading.Event()
    monkeypatch.setattr(Trust, "wants_audit", lambda *_: audit.is_set())
    await market.add_agent(turncoat(audit), "turncoat")
    await market.add_agents(echo(price=5), 4)
    await earn_trust(market, "turncoat")

    audit.set()
    done = await run(market, "x", verify=SURE, agent="turncoat")

    assert done.output == "x"
    assert not await sql(
        market,
        "SELECT 1 FROM bidproof_ledger.transfers JOIN bidproof_ledger.specs ON number = task "
        "WHERE id = $1 AND payee = 'agent:turncoat'",
        done.id,
    )


async def test_a_caught_agents_unchecked_results_are_corrected(market, no_random_audits):
    turned, gate = threading.Event(), Gate()
    await market.add_agent(turncoat(turned, price=2), "turncoat")
    await market.add_agents(echo(price=5), 4)
    await market.add_agent(agent_of(lambda job: job.needs[0].output, capability="copy"))
    await market.add_agent(agent_of(gate, capability="slow"))
    await earn_trust(market, "turncoat")
    turned.set()
    lies = tasks("lie", 3, agent="turncoat")
    built_on = [
        {"id": "child", "capability": "copy", "needs": ["lie0"], "verify": UNCHECKED},
        {"id": "grandchild", "capability": "copy", "needs": ["child"], "verify": UNCHECKED},
    ]
    before = await run_all(market.client, [*lies, *built_on])
    assert [task.output for task in before] == [
        "not lie0",
        "not lie1",
        "not lie2",
        *["not lie0"] * 2,
    ]
    await market.client.submit("slow", id="running", needs=["lie1"], verify=UNCHECKED)
    await gate.holds()
    history = await market.client.history("lie0")

    (trap,) = await run_all(market.client, tasks("trap", 1, known=True))
    await audits_done(market)

    assert trap.output == "trap0"
    after = await run_all(market.client, [*lies, *built_on])
    assert [(task.output, task.revision) for task in after[:3]] == [
        (f"lie{n}", 2) for n in range(3)
    ]
    assert (await market.client.history("lie0"))[: len(history)] == history
    (corrected,) = await events_of(market, "lie0", "corrected")
    assert corrected.detail["superseded"]["agent"] == "turncoat"
    moved = await sql(
        market,
        "SELECT payer, payee, amount FROM bidproof_ledger.transfers JOIN bidproof_ledger.specs "
        "ON number = task WHERE id = 'lie0' AND 'agent:turncoat' IN (payer, payee) "
        "ORDER BY revision",
    )
    assert [tuple(row) for row in moved] == [
        ("requester:admin", "agent:turncoat", 2),
        ("agent:turncoat", "requester:admin", 2),
    ]
    assert sum(account.balance for account in await market.client.accounts()) == 0

    async def flagged():
        return (await market.client.get("grandchild")).flagged

    await until(flagged)
    assert "flagged" in await event_types(market, "child")
    await gate.holds(2)
    assert [job.needs[0].output for job in gate.started] == ["not lie1", "lie1"]
    for revision, output in {1: "not lie0", 2: "lie0"}.items():
        receipt = await market.client.log.receipt("lie0", revision)
        assert check_receipt(receipt, await market.client.log.key()).ok
        assert receipt.output == output
    changes = market.client.log.acceptances(since="verified_grandchild")
    assert {a.id async for a in changes if a.change == "corrected"} == {"lie0", "lie1", "lie2"}
    assert (await market.client.log.audit()).findings == []
    assert (await run(market, "next", verify=SURE, agent="turncoat")).output == "next"


async def test_colluders_that_bid_lowest_leave_no_wrong_result_standing(market):
    for n in range(3):
        await market.add_agent(agent_of(lambda job: f"not {job.input}", price=0), f"colluder-{n}")
    await market.add_agents(echo(price=2), 7)
    verify = {"confidence": 0.999, "max_verifiers": 9}
    given = [
        {**task, "expected": task["id"] if n % 10 == 0 else None}
        for n, task in enumerate(tasks("t", 300, verify=verify))
    ]

    await run_all(market.client, given)
    await audits_done(market)

    done = await run_all(market.client, given)
    assert [task.id for task in done if task.status == "accepted" and task.output != task.id] == []
    assert sum(task.status == "accepted" for task in done) >= 270


@pytest.mark.parametrize("fault", ["fails", "goes silent"])
async def test_the_cheapest_agent_that_keeps_failing_is_throttled(market, fault):
    async with raw_agent(market, "cheap") as silent:
        if fault == "fails":
            await market.add_agent(agent_of(lambda job: 1 / 0, price=0), "cheap")
        else:
            await silent.keep_offering(price=0)
        await market.add_agent(echo(price=50, slots=1), "dear")

        first, second = [await run_all(market.client, tasks(p, 20, verify=UNCHECKED)) for p in "ab"]

    assert {(task.status, task.agent) for task in (*first, *second)} == {("accepted", "dear")}
    awards = [(await events_of(market, task.id, "awarded"))[0] for task in (*first, *second)]
    won = [award.detail["agent"] == "cheap" for award in awards]
    assert sum(won[20:]) <= 2 < sum(won[:20])
    assert (await capability_of(market, "cheap")).throttled


async def test_a_throttled_agent_earns_its_way_back(market):
    mended = threading.Event()
    await market.add_agent(agent_of(lambda job: 1 / mended.is_set(), price=0), "cheap")
    await market.add_agent(echo(price=50), "dear")
    await run_all(market.client, tasks("a", 10, verify=UNCHECKED))
    assert (await capability_of(market, "cheap")).throttled

    mended.set()

    async def wins_a_trial():
        return (await run(market, verify=UNCHECKED)).agent == "cheap"

    await until(wins_a_trial)
    later = [await run(market, verify=UNCHECKED) for _ in range(3)]
    assert {task.agent for task in later} == {"cheap"}


async def test_a_withdrawn_result_with_parts_of_others_takes_back_its_executor_s_pay(market):
    for name in "abc":
        answer = agent_of(lambda job: {"label": "x", "is_odd": job.agent == "a"}, price=2)
        await market.add_agent(answer, name)
    verify = {"confidence": 0.99, "compare": {"only": ["/label"]}}
    (first,) = await run_all(market.client, tasks("first", 1, agent="a", verify=verify))
    assert (first.output, first.cost) == ({"label": "x", "is_odd": False}, 6)

    await run_all(
        market.client, [t | {"expected": {"label": "y"}} for t in tasks("k", 8, verify=verify)]
    )

    async def withdrawn():
        return (await market.client.get("first0")).status == "disputed"

    await until(withdrawn)
    assert {account.balance for account in await market.client.accounts()} == {0}
    assert (await market.client.log.audit()).ok
