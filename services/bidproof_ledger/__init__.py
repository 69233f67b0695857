"""The ledger: tasks, their dependencies and history, and the registry of principals."""
