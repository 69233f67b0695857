import asyncio
import json
from contextlib import suppress

import pytest
import structlog
from support.shortcuts import UNCHECKED, agent_of, echo, event_types, run, run_all, sql

from bidproof import Invalid, ServiceError, SetupError
from bidproof.runtime.config import SERVICES, Config, ServiceFolder
from bidproof.runtime.replica import serve
from bidproof_ledger.rules.tasks import submit
from bidproof_ledger.service import SERVICE as LEDGER
from bidproof_testing.market import until


def tasks(count):
    return [{"id": f"t{n}", "capability": "work", "input": n} for n in range(count)]


async def some_are_accepted(market, count):
    async def enough():
        return (await market.client.progress()).counts.get("accepted", 0) >= count

    await until(enough)


async def assert_each_settled_once(market, count):
    assert [task.output for task in await run_all(market.client, tasks(count))] == list(
        range(count)
    )
    accepted = await sql(market, "SELECT task FROM bidproof_ledger.events WHERE type = 'accepted'")
    assert len(accepted) == len(set(accepted)) == count


@pytest.mark.parametrize("name", SERVICES)
async def test_a_standby_takes_over_in_the_middle_of_a_batch_of_work(market, name):
    await market.add_agents(echo())
    market.start_service(name)
    await market.client.submit_many(tasks(150))
    await some_are_accepted(market, 10)

    await market.kill_service(name)

    await assert_each_settled_once(market, 150)


async def test_services_outlive_the_loss_of_their_database_connections(market):
    await market.add_agents(echo())
    await market.client.submit_many(tasks(150))
    await some_are_accepted(market, 10)

    await sql(
        market,
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
        "WHERE datname = current_database() AND pid <> pg_backend_pid()",
    )

    await assert_each_settled_once(market, 150)


@pytest.mark.parametrize("fault", ["rule", "write"])
async def test_a_poison_request_is_set_aside_and_its_neighbours_succeed(market, monkeypatch, fault):
    add = submit.add

    def buggy(book, step, requester, given, trace):
        add(book, step, requester, given, trace)
        if given.id == "t3" and fault == "rule":
            raise KeyError(given.id)
        if given.id == "t3":
            book.by_id[requester, given.id].unmet_needs = -1

    monkeypatch.setattr(submit, "add", buggy)
    await market.add_agents(echo())

    submits = (market.client.submit_many([task]) for task in tasks(8))
    replies = await asyncio.gather(*submits, return_exceptions=True)

    assert [isinstance(reply, Invalid) for reply in replies] == [n == 3 for n in range(8)]
    others = [task for task in tasks(8) if task["id"] != "t3"]
    assert [task.output for task in await run_all(market.client, others)] == [0, 1, 2, 4, 5, 6, 7]
    (kept,) = await sql(market, "SELECT * FROM bidproof_ledger.set_aside")
    assert b'"t3"' in kept["body"]
    assert kept["reason"].startswith("KeyError" if fault == "rule" else "CheckViolationError")
    assert (await market.client.progress()).counts == {"accepted": 7}
    monkeypatch.undo()
    await market.client.operations.replay("ledger", kept["id"])
    assert (await market.client.wait("t3", timeout=30)).output == 3


async def test_a_poison_message_between_services_holds_up_none_behind_it(market, monkeypatch):
    from bidproof_auctioneer.state import AuctioneerState

    line_up = AuctioneerState.line_up

    def buggy(self, auction):
        assert auction.order.brief.task != "t3"
        line_up(self, auction)

    monkeypatch.setattr(AuctioneerState, "line_up", buggy)
    await market.add_agents(echo())
    await market.client.submit_many(tasks(8))

    others = [task for task in tasks(8) if task["id"] != "t3"]
    assert {task.status for task in await run_all(market.client, others)} == {"accepted"}
    (kept,) = await sql(market, "SELECT * FROM bidproof_auctioneer.set_aside")
    assert kept["body"].startswith(b"Order ")
    with pytest.raises(ServiceError, match=f"auctioneer failed on it.*replay {kept['id']}"):
        await market.client.wait("t3", timeout=30)

    conditions = {each.service: each for each in await market.client.operations.diagnose()}
    (listed,) = conditions["auctioneer"].set_aside
    assert "set-aside" in conditions["auctioneer"].ailments[0].remedy
    with pytest.raises(Invalid, match="failed again"):
        await market.client.operations.replay("auctioneer", listed.id)
    monkeypatch.undo()
    await market.client.operations.replay("auctioneer", listed.id)
    assert (await market.client.wait("t3", timeout=30)).output == 3
    assert not await sql(market, "SELECT 1 FROM bidproof_auctioneer.set_aside")


async def test_a_schema_newer_than_the_code_is_refused(market):
    await sql(market, "INSERT INTO bidproof_ledger.migrations VALUES ('bidproof_ledger', 999)")
    folder = ServiceFolder(market.home.of_service("ledger"))

    with pytest.raises(SetupError, match="at migration 999"):
        await serve(LEDGER, Config(market.nats.url, market.database_url, folder, market.tuning))


async def test_replicas_that_start_together_migrate_once(market):
    await market.kill_service("ledger")
    await market.kill_service("auctioneer")
    await market.kill_service("verifier")
    await sql(market, "DROP SCHEMA bidproof_ledger, bidproof_auctioneer, bidproof_verifier CASCADE")

    for name in SERVICES * 3:
        market.start_service(name)

    await market.add_agent(echo())
    assert await event_types(market, (await run(market, verify=UNCHECKED)).id)
    applied = await sql(market, "SELECT DISTINCT applied_at FROM bidproof_ledger.migrations")
    assert len(applied) == 1


async def test_finished_work_leaves_nothing_in_the_working_tables(market):
    await market.add_agents(echo())
    await run_all(market.client, tasks(50))
    working = {
        "ledger": ["outbox", "lanes", "backlog"],
        "auctioneer": ["outbox", "auctions", "leases", "unverified"],
        "verifier": ["outbox", "cases", "answers", "leases"],
    }
    selects = [f"SELECT 1 FROM bidproof_{s}.{table}" for s in working for table in working[s]]

    async def empty():
        return not await sql(market, " UNION ALL ".join(selects))

    assert await until(empty)


async def test_logs_name_the_task_and_hold_no_payload_or_secret(market):
    def handler(job):
        if job.round == 1:
            raise ValueError(job.input)
        return f"output of {job.input}"

    with structlog.testing.capture_logs() as logs:
        (agent, *_) = await market.add_agents(agent_of(handler))
        await run(market, "private words", id="the-task")
        await until(lambda: any(line["event"] == "accepted" for line in logs))

    text = json.dumps(logs)
    assert {"abandoned", "accepted"} <= {
        line["event"] for line in logs if line.get("task") == "the-task"
    }
    assert "private words" not in text
    for line in agent.creds.read_text().split():
        assert len(line) < 30 or line not in text


async def test_a_query_that_fails_ends_a_wait_with_an_error(market, monkeypatch):
    await market.add_agents(echo())
    monkeypatch.setattr("bidproof_ledger.queries.tasks._view", lambda *_, **__: 1 / 0)
    await market.client.submit("work", "too long to be told unasked " * 100, id="t")

    with pytest.raises(ServiceError, match="could not answer, with ZeroDivisionError"):
        await market.client.wait("t", timeout=30)


@pytest.mark.parametrize(
    "step",
    [
        "bidproof_ledger.rules.tasks.deadlines.fail_overdue",
        "bidproof_auctioneer.rules.runs.forgive",
    ],
)
async def test_a_service_that_keeps_failing_ends_a_wait_with_an_error_until_it_is_mended(
    market, monkeypatch, step
):
    await market.client.submit("work", 7, id="t")
    monkeypatch.setattr(step, lambda *_: 1 / 0)

    with pytest.raises(ServiceError, match="keeps failing, with ZeroDivisionError"):
        await market.client.wait("t", timeout=30)

    monkeypatch.undo()

    async def answers():
        with suppress(ServiceError):
            return not any(c.ailments for c in await market.client.operations.diagnose())

    await until(answers)
    await market.add_agents(echo())
    assert (await market.client.wait("t", timeout=30)).output == 7
