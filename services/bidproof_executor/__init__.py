"""The executor: runs one agent's handlers, on the agent's own machine."""

from typing import TYPE_CHECKING

from bidproof.lazy import lazy_names

if TYPE_CHECKING:
    from bidproof_executor.service import serve
else:
    # A process that only loads an agent, or runs its handlers, needs no bus.
    __getattr__, __dir__ = lazy_names(__name__, {"service": ["serve"]})

__all__ = ["serve"]
