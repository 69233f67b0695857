"""The ledger's SQL. What rules change is written by the runtime, and needs none."""
