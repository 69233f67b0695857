"""How a replica is doing, for /readyz and /metrics."""

import time

from prometheus_client import Counter, Gauge, Histogram

from bidproof.runtime.core.state import State
from bidproof.runtime.core.step import Step

NO_BUS = "NATS does not answer"
NO_DATABASE = "Postgres does not answer"
LOADING = "it is loading its tables"

_STALE_SECONDS = 5
_MOST_CAPABILITIES = 50
_BUCKETS = (0.005, 0.02, 0.1, 0.5, 2, 10, 60, 300, 1800)

_ACTIVE = Gauge("bidproof_active", "1 on the active replica", ["service"])
_ANSWERING = Gauge(
    "bidproof_answering", "1 on each replica that answers the shared queries", ["service"]
)
_QUERIES = Counter("bidproof_queries", "Queries that this replica took", ["service", "verb"])
_BACKLOG = Gauge("bidproof_backlog", "Unfinished work that the service has in hand", ["service"])
_OUTBOX_AGE = Gauge(
    "bidproof_outbox_age_seconds",
    "Age of the oldest message that a peer has not confirmed",
    ["service"],
)
_EVENTS = Counter(
    "bidproof_events",
    "Outcomes, lease losses, verdicts, disagreements and messages set aside",
    ["service", "event"],
)
_STAGES = Histogram(
    "bidproof_stage_seconds",
    "Time in a task's status, or for one batch",
    ["service", "stage"],
    buckets=_BUCKETS,
)
# By the name that rules give in `Step.measured`.
_BY_CAPABILITY = {
    name: Counter(f"bidproof_{name}", meaning, ["service", "capability", *labels])
    for name, meaning, labels in (
        ("tasks", "Tasks that were settled", ["status"]),
        ("runs", "Runs and checks that have ended", ["method", "outcome"]),
        ("tokens", "Model tokens, as agents report them", ["report"]),
        ("spend_billionths", "Money, as agents report it", ["report"]),
        ("credits", "Credits paid to agents, or taken back", ["direction"]),
    )
}


class Vitals:
    """Each sign of life is a time, so a replica that is stuck anywhere goes stale by itself."""

    def __init__(self, service: str) -> None:
        self.service = service
        # What keeps it from working, where that is known better than by the signs that it lacks.
        self.known_problem = ""
        self.is_standby = self.is_answering = False
        self._signs: dict[str, float] = {NO_BUS: 0}
        self._capabilities: set[str] = set()

    def expect(self, *lacks: str) -> None:
        """Begin a phase in which these signs must keep coming. Each is named by its absence."""
        self._signs = dict.fromkeys(lacks, 0)
        _ACTIVE.labels(self.service).set(0)
        self.is_standby = False
        self.note_answering(False)

    def saw(self, lack: str) -> None:
        self._signs = self._signs | {lack: time.monotonic()}

    def problems(self) -> list[str]:
        if known_problem := self.known_problem:
            return [known_problem]
        stale = time.monotonic() - _STALE_SECONDS
        return [lack for lack, seen_at in self._signs.items() if not seen_at or seen_at < stale]

    def note_answering(self, is_answering: bool) -> None:
        self.is_answering = is_answering
        _ANSWERING.labels(self.service).set(is_answering)

    def note_query(self, verb: str) -> None:
        _QUERIES.labels(self.service, verb).inc()

    def note_batch(self, step: Step, state: State) -> None:
        for (name, capability, *labels), amount in step.measured.items():
            label = self._label_of(capability, state)
            _BY_CAPABILITY[name].labels(self.service, label, *labels).inc(amount)
        for event, count in step.counted.items():
            _EVENTS.labels(self.service, event).inc(count)
        stages = {stage: _STAGES.labels(self.service, stage) for stage in dict(step.timed)}
        for stage, seconds in step.timed:
            stages[stage].observe(seconds)

    def note_state(self, state: State) -> None:
        now = time.time()
        oldest = min((parcel.packed_at for parcel in state.links.outbox.values()), default=now)
        _ACTIVE.labels(self.service).set(1)
        _EVENTS.labels(self.service, "set_aside")  # at 0, so that an alert sees the first one
        _BACKLOG.labels(self.service).set(state.backlog_size())
        _OUTBOX_AGE.labels(self.service).set(now - oldest)

    def _label_of(self, capability: str, state: State) -> str:
        """A requester may name any capability, so only those that an admin has enrolled count."""
        if capability not in self._capabilities and len(self._capabilities) < _MOST_CAPABILITIES:
            enrolled = (agent.capabilities for agent in state.principals.values())
            if any(capability in each for each in enrolled):
                self._capabilities.add(capability)
        return capability if capability in self._capabilities else "(other)"
