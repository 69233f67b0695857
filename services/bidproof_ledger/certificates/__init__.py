"""The ledger's part in certifying a batch.

The requester's program chooses the answers and their order, and is trusted with nothing else. The
ledger holds the frozen rows to their tasks, shares the risk among the attempts, seeds each draw,
keeps every review, and repeats the rule before it lets any row stand.
"""
