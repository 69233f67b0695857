"""Test an agent against a real market: the `market` fixture, and agents that misbehave."""

from importlib import import_module
from typing import TYPE_CHECKING

from bidproof_testing.waiting import until

if TYPE_CHECKING:
    from bidproof_testing.faulty import FaultyAgent, crashing, lying, silent, slow
    from bidproof_testing.market import Market, RunningAgent

__all__ = ["FaultyAgent", "Market", "RunningAgent", "crashing", "lying", "silent", "slow", "until"]

if not TYPE_CHECKING:
    # pytest imports this package in every run, so whatever needs bidproof waits until it is named.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "market" if name in ("Market", "RunningAgent") else "faulty"
        return getattr(import_module(f"{__name__}.{module}"), name)
