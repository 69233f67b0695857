"""The ledger's part in certifying a batch.

It numbers the attempts, shares the risk among them, seeds each draw, and keeps every review. The
requester's program chooses the answers and their order, and `bidproof check` repeats the rest.
"""
