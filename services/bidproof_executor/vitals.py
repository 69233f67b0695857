"""How an agent is doing, for /readyz."""

import time

from bidproof.runtime.health.metrics import Vitals

UNHEARD = "the market does not answer its heartbeat"


class AgentVitals(Vitals):
    """Ready for as long as the market counts the agent as online."""

    _online_until = 0.0

    def on_heartbeat(self, lease_seconds: float) -> None:
        self._online_until = time.monotonic() + lease_seconds

    def problems(self) -> list[str]:
        return [] if time.monotonic() < self._online_until else [UNHEARD]
