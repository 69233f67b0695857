"""The statements of `writes.sql`: the few that change rows outside a batch."""

from bidproof.runtime.postgres.named_queries import queries_of

WRITES = queries_of("bidproof_ledger.sql", "writes.sql")
