"""Campaigns in the ledger: their turns, and their evidence registries."""
