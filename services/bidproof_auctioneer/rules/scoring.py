"""What an accepted result is expected to cost, if a given agent gets the task."""

from dataclasses import dataclass
from functools import lru_cache

from bidproof.runtime.internal import ScoredBid

SECONDS_PER_CREDIT = 10
# What a wasted round costs in itself, so that failing is never free.
ROUND_CREDITS = 1
_LEAST_CHANCE = 0.01
_REPUTATION_STEPS = 20


@dataclass(slots=True)
class Record:
    """How an agent has fared with one capability."""

    key: str
    accepted: int = 0
    rejected: int = 0
    delivered: int = 0
    failed: int = 0

    @property
    def reputation(self) -> float:
        """The chance that a run is delivered and accepted.

        A clean record is 1 however short, so a newcomer gets work. It is rounded, so that
        nearly equal agents tie and share the load.
        """
        right = (self.accepted + 1) / (self.accepted + self.rejected + 1)
        reliable = (self.delivered + 1) / (self.delivered + self.failed + 1)
        return round(right * reliable * _REPUTATION_STEPS) / _REPUTATION_STEPS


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
