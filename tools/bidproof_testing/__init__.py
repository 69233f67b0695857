"""Test an agent against a real market: the `market` fixture, and agents that misbehave."""

from typing import TYPE_CHECKING

from bidproof.lazy import lazy_names
from bidproof_testing.waiting import until

if TYPE_CHECKING:
    from bidproof_testing.faulty import FaultyAgent, crashing, lying, silent, slow
    from bidproof_testing.market import Market, RunningAgent
else:
    # pytest imports this package in every run, and most runs open no market.
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "faulty": ["FaultyAgent", "crashing", "lying", "silent", "slow"],
            "market": ["Market", "RunningAgent"],
        },
    )

__all__ = ["FaultyAgent", "Market", "RunningAgent", "crashing", "lying", "silent", "slow", "until"]
