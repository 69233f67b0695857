import threading

import pytest
from support.shortcuts import UNCHECKED, Gate, agent_of, echo, event_types, run_all, saying, sql

from bidproof import Conflict, NotFound
from bidproof_testing.market import until


def tasks(count, prefix="t", **terms):
    common = {"capability": "work", "submission": "batch", **terms}
    return [{"id": f"{prefix}{n}", "input": n, **common} for n in range(count)]


async def stopped(batch):
    async def view_once_stopped():
        view = await batch.get()
        return view.stopped and view

    return await until(view_once_stopped)


async def test_only_the_accepted_result_and_matching_verdicts_are_paid_and_all_adds_up(market):
    await market.add_agent(saying("lie", price=1), "liar")
    await market.add_agents(echo(price=3), 4)

    done = await run_all(market.client, tasks(40))

    accounts = {account.name: account.balance for account in await market.client.accounts()}
    view = await market.client.submission("batch").get()
    honest_answers = sum(1 + len(set(task.verifiers) - {"liar"}) for task in done)
    assert -accounts["requester:admin"] == view.spent == 3 * honest_answers
    assert (sum(accounts.values()), sum(task.cost for task in done)) == (0, view.spent)
    assert "agent:liar" not in accounts
    assert (view.agents["liar"].agreed, view.reserved) == (0, 0)
    assert view.agents["liar"].answers == sum(bool(task.answers) for task in done)
    assert await (await market.add_client("ann")).accounts() == []


async def test_max_price_holds_for_verifiers_too(market):
    await market.add_agents(echo(price=2))
    await market.add_agent(echo(price=3), "dear")

    assert {task.cost for task in await run_all(market.client, tasks(15, max_price=2))} == {6}


async def test_a_budget_holds_under_concurrency_and_work_resumes_when_it_is_raised(market):
    runs = []
    await market.add_agents(echo(runs, price=2))
    batch = market.client.submission("batch")
    await batch.limit(budget=65)
    two_lanes = [*tasks(50), *tasks(50, "u", min_score=0.5)]
    await market.client.submit_many(two_lanes)

    view = await stopped(batch)

    assert (view.spent, view.counts) == (60, {"accepted": 10, "pending": 90})
    assert len(runs) == 30, "no round started without its checks"
    assert "budget of 65" in (await market.client.get("u49")).waiting
    await market.kill_service("ledger")
    market.start_service("ledger")
    await batch.limit(budget=600)
    assert {task.status for task in await run_all(market.client, two_lanes)} == {"accepted"}
    assert ((await batch.get()).spent, (await batch.get()).stopped) == (600, None)


@pytest.mark.parametrize("limit", [{"budget": 100}, {"max_runs": 50}])
async def test_limits_hold_through_ties_rejections_and_failures(market, limit):
    runs = []

    def flaky(job):
        runs.append(job)
        return job.input // (len(runs) % 7 > 0)

    await market.add_agent(saying("lie", runs, price=0), "liar")
    for price in (1, 2, 3, 4):
        await market.add_agent(agent_of(flaky, price=price))
    batch = market.client.submission("batch")
    await batch.limit(**limit)
    await market.client.submit_many(tasks(40, max_rounds=20))

    view = await stopped(batch)

    assert view.runs == len(runs) <= limit.get("max_runs", 1000)
    assert view.spent <= limit.get("budget", 1000)
    await batch.limit(budget=None, max_runs=None)
    done = await run_all(market.client, tasks(40, max_rounds=20))
    assert [task.output for task in done] == list(range(40))
    assert await sql(
        market,
        "SELECT 1 FROM bidproof_ledger.submissions "
        "WHERE (reserved_credits, reserved_runs, rounds_open) = (0, 0, 0)",
    )


async def test_max_tokens_counts_attempts_that_fail(market):
    def wasteful(job):
        job.tokens += 100
        return 1 / (job.round > 1)

    await market.add_agent(agent_of(wasteful))
    batch = market.client.submission("batch")
    await batch.limit(max_tokens=2000)
    await market.client.submit_many(tasks(100, verify=UNCHECKED))

    view = await stopped(batch)

    assert (view.tokens, view.runs) == (2000, 20)
    assert "max_tokens of 2,000" in view.stopped


async def test_a_pause_lets_running_work_finish_and_starts_no_more(market):
    gate = Gate()
    await market.add_agent(agent_of(gate, slots=2))
    await market.client.submit_many(tasks(10, verify=UNCHECKED))
    await gate.holds(2)
    batch = market.client.submission("batch")

    await batch.pause()

    async def recalled():
        return "paused" in (await market.client.get("t9")).waiting

    await until(recalled)
    gate.open()
    assert (await stopped(batch)).counts == {"accepted": 2, "pending": 8}
    await batch.resume()
    assert (await market.client.wait("t9", timeout=30)).round == 1


@pytest.mark.market(lane_window=10)
async def test_cancelling_a_submission_cancels_all_that_is_not_final_and_nothing_else(market):
    blocked = tasks(3, "b", needs=["t0"])
    await market.client.submit_many([*tasks(1100), *blocked, *tasks(2, "o", submission="other")])

    view = await market.client.submission("batch").cancel()

    assert view.counts == {"cancelled": 1103}
    assert [s.counts async for s in market.client.submissions()] == [view.counts, {"pending": 2}]
    with pytest.raises(NotFound):
        await (await market.add_client("ann")).submission("batch").pause()


async def test_retry_redoes_only_what_failed_as_a_new_revision(market):
    mended, runs = threading.Event(), []

    def handler(job):
        runs.append(job.id)
        return 1 / (job.id != "t1" or mended.is_set())

    await market.add_agent(agent_of(handler))
    terms = {"verify": UNCHECKED, "max_rounds": 1}
    given = [*tasks(3, **terms), *tasks(1, "after", needs=["t0", "t1"], **terms)]
    await run_all(market.client, given)
    mended.set()
    runs.clear()

    await market.client.submission("batch").retry()

    done = await run_all(market.client, given)
    assert [(task.status, task.revision) for task in done] == [
        ("accepted", n) for n in (1, 2, 1, 2)
    ]
    assert runs == ["t1", "after0"]
    assert (await event_types(market, "t1"))[3:5] == ["failed", "retried"]
    with pytest.raises(Conflict, match="nothing to retry"):
        await market.client.retry("t1")


async def test_a_disputed_task_is_retried_with_none_of_its_old_answers(market):
    answers = iter([1, 2, 3, 4, 4, 4])
    await market.add_agents(agent_of(lambda job: next(answers)))
    assert (await run_all(market.client, tasks(1)))[0].status == "disputed"

    assert (await market.client.retry("t0")).revision == 2

    done = await market.client.wait("t0")
    assert (done.output, done.answers, done.round) == (4, [], 1)


@pytest.mark.market(lane_window=20)
async def test_a_submission_stops_when_most_of_its_first_50_tasks_fail(market):
    await market.add_agent(agent_of(lambda job: 1 / (job.input % 4 == 0)))
    batch = market.client.submission("batch")
    await batch.limit(stop_early=True)
    given = tasks(200, verify=UNCHECKED, max_rounds=1)
    await market.client.submit_many(given)

    view = await stopped(batch)

    assert "26 of its first 50 tasks failed" in view.stopped
    assert "ZeroDivisionError" in view.stopped
    assert view.counts["pending"] > 100
    await batch.resume()
    assert sum(task.status == "failed" for task in await run_all(market.client, given)) == 150


async def test_a_long_handlers_progress_reaches_its_requester(market):
    async def long(job):
        job.progress(0.4, "page 2 of 5")
        await Gate()(job)

    await market.add_agent(agent_of(long))
    await market.client.submit_many(tasks(1))

    async def reported():
        return (await market.client.get("t0")).progress

    progress = await until(reported)
    assert (progress.fraction, progress.message) == (0.4, "page 2 of 5")
    (reason,) = (await market.client.progress("batch")).waiting
    assert (reason.kind, reason.text) == ("running", "t0: 40% page 2 of 5")
