"""The log that anyone can audit: its tree, checkpoints, entries and receipts."""
