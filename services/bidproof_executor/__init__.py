"""The executor: runs one agent's handlers, on the agent's own machine."""

from bidproof_executor.service import serve

__all__ = ["serve"]
