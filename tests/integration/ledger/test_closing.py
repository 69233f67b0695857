"""A ledger that is stopped leaves no task running."""

import asyncio
from contextlib import suppress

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
