"""What the services hold is bounded in tasks, in lanes and in bytes."""

import re

import pytest
from support.shortcuts import UNCHECKED, echo, run_all, saying, sql, waiting_reason

from bidproof import Unavailable
from bidproof.protocol.limits import KIB, MIB
from bidproof.protocol.principals import Principal
from bidproof.protocol.replies import Done
from bidproof.runtime.bus.inbox import Inbox
from bidproof.runtime.core.engine import PeerMessage, PrincipalCommand
from bidproof.runtime.core.step import Request
from bidproof_ledger.sql.reads import SQL
from bidproof_testing import until
from bidproof_testing.databases import connected


async def count(market, rows):
    return (await sql(market, f"SELECT count(*) FROM bidproof_ledger.{rows}"))[0][0]


async def test_a_requester_has_only_so_many_lanes_and_its_other_tasks_wait_their_turn(
    market, monkeypatch
):
    monkeypatch.setattr("bidproof_ledger.state.MAX_LANES", 100)
    tasks = [
        {"id": f"t{n}", "capability": "work", "max_price": n + 1, "verify": UNCHECKED}
        for n in range(130)
    ]
    await market.client.submit_many(tasks)
    assert await count(market, "lanes") == 100
    # The reason was worded with the real limit, before the patch.
    await waiting_reason(market, "t129", "1,000 other kinds of task")
    await market.client.cancel("t115")
    await market.kill_service("ledger")
    market.start_service("ledger")

    await market.add_agent(echo(slots=100))

    done = await run_all(market.client, tasks)
    assert [task.id for task in done if task.status != "accepted"] == ["t115"]
    assert (await count(market, "lanes"), await count(market, "backlog")) == (0, 0)


@pytest.mark.market(lane_window=20)
async def test_many_lanes_share_the_market_and_a_new_one_still_gets_in(market):
    stuck = [{"capability": f"nobody-{n}"} for n in range(25) for _ in range(20)]
    await market.client.submit_many(stuck)
    await market.add_agent(echo())

    done = await run_all(market.client, [{"capability": "work", "verify": UNCHECKED}] * 20)

    assert {task.status for task in done} == {"accepted"}
    assert await count(market, "tasks WHERE in_market") < 25 * 20 / 2


@pytest.mark.market(lane_window=40)
async def test_tasks_with_large_terms_take_more_of_a_window(market):
    schema = {"description": "x" * 60 * KIB}

    await market.client.submit_many([{"capability": "work", "output_schema": schema}] * 40)

    assert await count(market, "tasks WHERE in_market") == 5


async def test_no_more_is_awarded_while_large_results_wait_to_be_checked(market):
    await market.add_agent(saying("x" * 3 * MIB, slots=1))

    await market.client.submit_many({"id": f"t{n}", "capability": "work"} for n in range(12))

    await waiting_reason(market, "t11", "large results for work wait to be checked")
    assert (await market.client.progress()).counts["pending"] >= 6


def called(name, size, verb="submit"):
    sender = Principal(name=name, role="admin", owner=name, public_key="U" + "A" * 55)
    return PrincipalCommand(verb, Request(sender, Done(), b"x" * size), "")


@pytest.mark.parametrize("size", [0, MIB])
def test_a_sender_whose_requests_pile_up_is_refused_and_no_other(size):
    intake, request = Inbox(), called("flood", size)

    with pytest.raises(Unavailable, match="slow down"):
        for _ in range(20 if size else 20_000):
            intake.add(request)

    intake.add(called("other", size))
    intake.add(called("flood", 100, verb="offer"))
    while intake:
        intake.take_batch()
    intake.add(request)


def test_a_peers_messages_that_pile_up_are_left_for_it_to_send_again():
    intake, line, kept = Inbox(), b"x" * MIB, []
    for number in range(100):
        intake.add(PeerMessage("ledger", number, line))

    while intake:
        kept += [posted.number for posted in intake.take_batch()]

    assert kept == list(range(32))


async def test_the_room_of_working_rows_is_used_again(market, monkeypatch):
    monkeypatch.setattr("bidproof.runtime.replica._VACUUM_EVERY_BYTES", MIB, raising=False)
    await market.add_agent(saying("x" * 2 * MIB))

    await run_all(market.client, [{"capability": "work", "verify": UNCHECKED}])

    vacuumed = """SELECT 1 FROM pg_stat_user_tables
        WHERE relid = 'bidproof_auctioneer.outbox'::regclass AND vacuum_count > 0"""
    await until(lambda: sql(market, vacuumed))


async def test_the_bytes_that_a_principal_has_uploaded_are_known_without_reading_each_upload(
    market,
):
    await sql(
        market,
        """INSERT INTO bidproof_ledger.uploads (principal, sha256, size, complete)
        SELECT 'admin', md5(n::text), 2 ^ 20, true FROM generate_series(1, 2000) n""",
    )
    async with connected(market.database_url) as connection:
        await connection.execute("SET search_path = bidproof_ledger; ANALYZE uploads")
        plan = f"EXPLAIN (ANALYZE, FORMAT json) {SQL['uploaded_bytes']}"
        rows_read = re.findall(
            r'"Actual Rows": (\d+)', await connection.fetchval(plan, "admin", "")
        )
        total = await connection.fetchval(SQL["uploaded_bytes"], "admin", "")

    assert (total, max(map(int, rows_read))) == (2000 * MIB, 1)
