import asyncio
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

import pytest
from support.shortcuts import (
    UNCHECKED,
    Gate,
    agent_of,
    echo,
    event_types,
    run,
    run_all,
    saying,
    waiting_reason,
)

from bidproof import Conflict, Failure, Forbidden, Invalid, NotFound, TooLarge
from bidproof.protocol.json_values import canonical, sha256
from bidproof.protocol.limits import MIB
from bidproof_testing.market import until


def task(id, input=None, **terms):
    return {"id": id, "capability": "work", "input": input, "verify": UNCHECKED, **terms}


async def test_a_task_is_run_once_checked_twice_and_accepted(market):
    runs = []
    await market.add_agents(echo(runs, price=2))

    done = await run(market, {"text": "to be"}, id="line-1")

    assert (done.status, done.basis, done.output) == ("accepted", "consensus", {"text": "to be"})
    assert sorted([done.agent, *done.verifiers]) == sorted(job.agent for job in runs)
    assert len(runs) == 3
    assert done.result_hash == sha256(b'{"text":"to be"}')
    assert (done.baseline, done.cost, done.answers) == ("verified_line-1", 6, [])
    assert await event_types(market, "line-1") == ["submitted", "awarded", "delivered", "accepted"]


async def test_the_same_id_with_the_same_content_is_the_same_task(market):
    first = await market.client.submit("work", {"a": 1, "b": 2}, id="x")
    again = await market.client.submit("work", {"b": 2.0, "a": 1}, id="x", priority=0)

    assert (first.created, again.created) == (True, False)
    with pytest.raises(Conflict, match="other content"):
        await market.client.submit("work", {"a": True, "b": 2}, id="x")
    assert await event_types(market, "x") == ["submitted"]


@pytest.mark.parametrize("count", [3, 1200], ids=["one request", "several requests"])
@pytest.mark.parametrize(
    ("last", "refusal"),
    [
        (task("taken", "other"), Conflict),
        (task("z", needs=["nowhere"]), NotFound),
        (task("z", needs=["z"]), Invalid),
        (task("z", priorty=1), Invalid),
    ],
    ids=["conflict", "unknown need", "cycle", "typo"],
)
async def test_a_bulk_submit_adds_all_or_nothing(market, count, last, refusal):
    await market.client.submit_many([task("taken")])

    with pytest.raises(refusal):
        await market.client.submit_many([*(task(f"t{n}") for n in range(count)), last])

    assert [listed.id async for listed in market.client.tasks()] == ["taken"]


async def test_ids_are_any_text_and_belong_to_their_requester(market):
    await market.add_agent(echo())
    ann, bob = await market.add_client("ann"), await market.add_client("bob")
    id = "a.b *> / é\n'; --"

    (hers,), (his,) = await run_all(ann, [task(id, 1)]), await run_all(bob, [task(id, 2)])

    assert (hers.output, his.output) == (1, 2)
    assert (await market.client.wait(f"ann/{id}")).output == 1
    for look in (bob.get, bob.cancel, bob.history, bob.wait):
        with pytest.raises(NotFound):
            await look(f"ann/{id}")
    with pytest.raises(Forbidden):
        await anext(bob.tasks(requester="ann"))


async def test_a_handler_gets_the_results_it_needs_in_order_with_their_lineage(market):
    runs = []
    await market.add_agent(echo(runs), "solo")

    await run_all(market.client, [task("sum", needs=["b", "a"]), task("a", 1), task("b", 2)])

    assert [(n.id, n.output, n.agent, n.basis) for n in runs[-1].needs] == [
        ("b", 2, "solo", "unverified"),
        ("a", 1, "solo", "unverified"),
    ]
    assert (await run(market, needs=["a"], verify=UNCHECKED)).status == "accepted"


async def test_a_blocked_task_names_what_it_waits_for(market):
    await market.client.submit_many([task("a"), task("b", needs=["a"])])

    blocked = await market.client.get("b")

    assert (blocked.status, blocked.waiting) == ("blocked", "needs 'a' (pending)")


async def test_a_cancelled_need_fails_all_that_rests_on_it(market):
    chain = [task(f"c{n}", needs=[f"c{n - 1}" if n else "root"]) for n in range(20)]
    fan = [task(f"f{n}", needs=["root"]) for n in range(600)]
    await market.client.submit_many([task("root"), *chain, *fan])

    await market.client.cancel("root")

    ended = await run_all(market.client, [*chain, *fan, task("late", needs=["c19"])])
    assert {(t.status, t.error.failure_class) for t in ended} == {("failed", "dependency_failure")}
    assert ended[0].error.message == "it needs 'root', which was cancelled"
    assert (await market.client.progress()).counts == {"cancelled": 1, "failed": 621}


async def test_a_failed_need_fails_its_dependant(market):
    def broken(job):
        raise Failure("no")

    await market.add_agent(agent_of(broken))

    _, dependant = await run_all(market.client, [task("a", max_rounds=1), task("b", needs=["a"])])

    assert dependant.error.message == "it needs 'a', which failed"


async def test_values_of_the_largest_size_travel_whole(market):
    def concatenate(job):
        return job.input or [len(need.output) for need in job.needs]

    await market.add_agents(agent_of(concatenate))
    # Quotes are the worst case: each is escaped again inside a service's message.
    largest = '"' * (2 * MIB - 1)
    parts = [task("p0", largest, verify={}), task("p1", largest), task("p2", largest)]

    *done, whole = await run_all(market.client, [*parts, task("all", needs=["p0", "p1", "p2"])])

    assert all(part.input == part.output == largest for part in done)
    assert whole.output == [len(largest)] * 3
    with pytest.raises(TooLarge, match="4 MiB"):
        await market.client.submit("work", largest + "x")


async def test_needs_past_their_size_limit_fail_the_task_by_name(market, monkeypatch):
    monkeypatch.setattr("bidproof_ledger.rules.tasks.dependencies.MAX_NEEDS_BYTES", MIB)
    await market.add_agent(saying("x" * (MIB // 2)))

    *_, both = await run_all(market.client, [task("a"), task("b"), task("c", needs=["a", "b"])])

    assert both.error.message == "the results that it needs pass the limit of 1 MiB"


async def test_awkward_text_comes_back_unchanged_or_fails_its_own_task_alone(market):
    def handler(job):
        if job.input == "raise":
            raise ValueError("bad \0 byte \ud800")
        return {"nul": "a\0b", "surrogate": "\ud800"}.get(job.input, job.input)

    await market.add_agents(agent_of(handler))
    inputs = [*(f"good {n}" for n in range(10)), "a\0b", "\\u0000", "nul", "raise", "surrogate"]

    done = await run_all(market.client, [task(repr(i), i, verify={}, max_rounds=1) for i in inputs])

    assert [t.output for t in done[:13]] == [*inputs[:12], "a\0b"]
    assert done[13].error.message == r"ValueError: bad \x00 byte \ud800"
    assert done[14].error.failure_class == "invalid_output"
    with pytest.raises(Invalid, match="lone surrogate"):
        await market.client.submit("work", "\ud800")
    with pytest.raises(Invalid, match="NUL"):
        await market.client.submit("work", id="a\0b")


async def test_integers_of_any_size_stay_exact(market):
    await market.add_agents(echo())
    numbers = [2**64 + 1, -(10**40) - 7, 0.1, 1e22]

    assert canonical((await run(market, numbers)).output) == canonical(numbers)


async def test_cancel_stops_the_running_handler_and_says_that_it_won(market):
    gate = Gate()
    await market.add_agent(agent_of(gate, slots=1))
    await market.client.submit_many([task("slow"), task("next")])
    await gate.holds()

    assert (await market.client.cancel("slow")).won

    await gate.holds(2)
    assert [job.id for job in gate.stopped] == ["slow"]
    assert (await market.client.wait("slow")).status == "cancelled"
    assert (await market.client.cancel("slow")).won, "a repeat after a lost reply says the same"


async def test_cancel_stops_verifiers_too(market):
    gate = Gate()
    await market.add_agent(echo(price=0))
    await market.add_agents(agent_of(gate, price=5), 2)
    await market.client.submit("work", id="t")
    await gate.holds(2)

    await market.client.cancel("t")

    await until(lambda: len(gate.stopped) == 2)
    assert (await market.client.get("t")).output is None


async def test_cancel_says_when_it_came_too_late(market):
    await market.add_agent(echo())
    done = await run(market, 1, verify=UNCHECKED)

    cancellation = await market.client.cancel(done.id)

    assert (cancellation.won, cancellation.status) == (False, "accepted")


async def test_a_deadline_ends_a_task_wherever_it_is(market):
    gate = Gate()
    await market.add_agent(agent_of(gate))
    soon = datetime.now(UTC) + timedelta(seconds=1.5)
    tasks = [
        task("running", deadline=soon),
        task("pending", deadline=soon, capability="nobody"),
        task("blocked", deadline=soon - timedelta(seconds=0.5), needs=["pending"]),
        task("past", deadline="2020-01-01T00:00:00Z"),
    ]
    await market.client.submit_many([task("patient", deadline=soon + timedelta(hours=1))])

    ended = await run_all(market.client, tasks)

    assert {t.error.failure_class for t in ended} == {"timeout"}
    assert [t.error.message.split()[-1] for t in ended[:3]] == ["running", "pending", "blocked"]
    await until(lambda: gate.stopped)
    assert (await market.client.get("patient")).status == "running"


async def test_a_requester_resumes_its_events_where_it_left_off(market):
    await market.add_agent(echo())
    ann = await market.add_client("ann")
    await run_all(market.client, [task("not hers")])
    await run_all(ann, [task("first")])
    async with aclosing(ann.events()) as stream:
        before = [await anext(stream) for _ in range(2)]

    async with aclosing(ann.events(after=before[-1].cursor)) as stream:
        missed = [await anext(stream) for _ in range(2)]
        live = asyncio.ensure_future(anext(stream))
        await ann.submit_many([task("second")])
        seen = [*before, *missed, await live]

    assert [(event.task, event.type) for event in seen] == [
        ("first", "submitted"),
        ("first", "awarded"),
        ("first", "delivered"),
        ("first", "accepted"),
        ("second", "submitted"),
    ]


async def test_a_notice_names_the_parents_objective_and_is_kept_until_its_owner_reads_it(market):
    await market.add_agent(echo(), "worker", owner="acme")
    parent = task("goal", capability="nobody", objective="Size the market", needs=["part"])
    await market.client.submit_many([parent, task("part", parent="goal", objective="Count")])
    await market.client.wait("part")
    await market.kill_service("ledger")
    market.start_service("ledger")
    boss, stranger = await market.add_client("boss", owner="acme"), await market.add_client("other")

    assert [notice async for notice in stranger.notices()] == []
    assert (await anext(boss.notices())).task == "part", "a reader that stops early loses nothing"
    (notice,) = [notice async for notice in boss.notices()]

    assert (notice.agent, notice.parent, notice.objective) == ("worker", "goal", "Size the market")
    assert notice.baseline == "verified_part"
    assert [notice async for notice in boss.notices()] == []


@pytest.mark.market(lane_window=3)
async def test_a_backlog_larger_than_the_window_drains_by_priority_and_says_why_it_waits(market):
    await market.client.submit_many([task(f"t{n}", submission="batch") for n in range(30)])
    await market.client.submit_many([task("urgent", submission="batch", priority=5)])
    await market.client.cancel("t20")
    assert "queued behind" in await waiting_reason(market, "t29", "no agent that offers work")
    progress = await market.client.progress("batch")
    assert progress.counts == {"pending": 30, "cancelled": 1}
    assert [(each.kind, each.text) for each in progress.waiting] == [
        ("stuck", "no agent that offers work is online")
    ]

    runs = []
    await market.add_agent(echo(runs, slots=1))

    await market.client.wait("t29", timeout=30)
    ids = [job.id for job in runs]
    assert ids.index("urgent") <= 3
    assert [id for id in ids if id != "urgent"] == [f"t{n}" for n in range(30) if n != 20]


async def test_tasks_are_listed_newest_first_by_filter_across_pages(market):
    await market.client.submit_many(task(f"t{n}", capability=f"c{n % 2}") for n in range(250))
    await market.client.cancel("t7")

    odd = [listed.id async for listed in market.client.tasks(capability="c1", status="pending")]

    assert odd == [f"t{n}" for n in range(249, 0, -2) if n != 7]


@pytest.mark.market(max_open_tasks=1000, max_stored_bytes=100_000)
@pytest.mark.parametrize(
    ("count", "last", "refusal"),
    [
        (600, {"files": {"f": {"sha256": "0" * 64, "size": 1}}}, NotFound),
        (600, {"input": "x" * 100_000}, TooLarge),
        (1001, {}, TooLarge),
    ],
    ids=["a missing file", "too many bytes", "too many tasks"],
)
async def test_if_the_last_of_many_tasks_is_refused_none_is_added(market, count, last, refusal):
    tasks = [{"capability": "work"}] * (count - 1) + [{"capability": "work", **last}]

    with pytest.raises(refusal):
        await market.client.submit_many(tasks)

    assert (await market.client.progress()).counts == {}


async def test_a_task_that_only_a_revoked_agent_may_run_fails(market):
    await market.enroll("gone", capabilities={"work": 1.0})
    await market.client.submit("work", id="before", agent="gone")

    await market.client.revoke("gone")
    await market.client.submit("work", id="after", agent="gone")

    for id in ("before", "after"):
        assert "gone was revoked" in (await market.client.wait(id, timeout=10)).error.message
