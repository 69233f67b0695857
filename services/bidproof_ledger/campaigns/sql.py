"""The statements of `queries.sql`."""

from bidproof.runtime.postgres.named_queries import queries_of

SQL = queries_of("bidproof_ledger.campaigns")
