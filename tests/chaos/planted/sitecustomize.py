"""Plants the bug named by CHAOS_BUG in a service's process. Neither shows without a fault."""

import os

from bidproof.runtime.postgres.storage import Storage

load = Storage.load


async def forgetful(storage, state):
    """The ledger does not read the balances back when it takes over."""
    await load(storage, state)
    for account in getattr(state, "accounts", {}).values():
        account.balance = 0


async def hasty(storage, state):
    """A service speaks before its commit is durable."""
    await load(storage, state)
    await storage.connection.execute("SET synchronous_commit = off")


Storage.load = {"forgetful": forgetful, "hasty": hasty}[os.environ["CHAOS_BUG"]]
