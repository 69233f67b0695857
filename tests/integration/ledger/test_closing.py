"""A ledger that is stopped leaves no task running."""

import asyncio
from contextlib import suppress

from bidproof.protocol.credentials import Credentials
from bidproof.transport.bus import Bus
from bidproof_ledger import revocations
from bidproof_testing.market import until


async def test_revocations_are_no_longer_kept_even_if_the_bus_swallows_the_cancel(
    market, monkeypatch
):
    joining = []

    async def swallowing(reader, revoked):
        joining.append(asyncio.current_task())
        with suppress(asyncio.CancelledError):  # as nats-py does while it flushes
            await asyncio.Event().wait()
        return set()

    await market.kill_service("ledger")
    monkeypatch.setattr(revocations, "_join_lists", swallowing)
    market.start_service("ledger")
    await until(lambda: joining)

    await market.kill_service("ledger")

    assert joining[0].done()


async def test_a_bus_closes_wholly_even_if_whoever_closes_it_is_cancelled(market):
    for turns in range(1, 6):
        bus = Bus(market.nats.url, Credentials.read(market.home.admin_creds))
        await bus.open(patience=10)
        subscription = await bus.subscribe(bus.nats.new_inbox(), asyncio.Queue().put)
        closing = asyncio.create_task(bus.close())
        for _ in range(turns):
            await asyncio.sleep(0)

        closing.cancel()

        await until(subscription._wait_for_msgs_task.done, timeout=5)
