"""What an accepted result is expected to cost, if a given agent gets the task."""

from functools import lru_cache

from bidproof.market.messages import ScoredBid

SECONDS_PER_CREDIT = 10
# What a wasted round costs in itself, so that failing is never free.
ROUND_CREDITS = 1
_LEAST_CHANCE = 0.01


@lru_cache(maxsize=4096)
def scored(
    agent: str,
    price: int,
    seconds: float,
    score: float,
    reputation: float,
    checks_cost: float,
    sealed: bool,
) -> ScoredBid:
    """A round costs its price, time and checks, and is repeated until one succeeds."""
    one_round = price + seconds / SECONDS_PER_CREDIT + checks_cost + ROUND_CREDITS
    return ScoredBid(
        agent=agent,
        price=price,
        seconds=seconds,
        score=score,
        reputation=reputation,
        expected_cost=round(one_round / max(score * reputation, _LEAST_CHANCE), 4),
        sealed=sealed,
    )
