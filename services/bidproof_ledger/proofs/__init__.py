"""Checkpoints, receipts and the rows for an audit. Each checkpoint that is signed is stored."""
