"""How an agent has fared in one scope, and the throttle on one that keeps failing."""

from dataclasses import dataclass, field

from bidproof.protocol.views import Reliability

_KEPT_PER_RUN = 0.98
_KEPT_PER_MINUTE = 0.9
_REPUTATION_STEPS = 20
# An interval that reaches this high holds nothing against an agent.
_AS_GOOD_AS_NEW = 0.9
_STREAK_TO_THROTTLE = 3
_LONGEST_PAUSE_SECONDS = 600
_TREND_SECONDS = 5
_TREND_POINTS = 40


@dataclass(slots=True)
class Record:
    key: str
    # How the verifier judged its results. The `lately` counts fade with each new one.
    accepted: int = 0
    rejected: int = 0
    lately_accepted: float = 0
    lately_rejected: float = 0
    # The trust model's word, from all its answers and its owner's record.
    reliability: Reliability | None = None

    failed: int = 0
    lately_delivered: float = 0
    lately_failed: float = 0
    # Runs undelivered or rejected since the last acceptance, and the trials among them.
    streak: int = 0
    trials: int = 0
    trial_at: float = 0

    @property
    def reputation(self) -> float:
        """The chance that a run is delivered and accepted.

        A clean record is 1 however short, so a newcomer gets work. It is rounded, so that
        nearly equal agents tie and share the load.
        """
        delivers = (self.lately_delivered + 1) / (self.lately_delivered + self.lately_failed + 1)
        return round(self._chance_of_acceptance * delivers * _REPUTATION_STEPS) / _REPUTATION_STEPS

    @property
    def _chance_of_acceptance(self) -> float:
        """By its own results, within the interval of its reliability."""
        own = (self.lately_accepted + 1) / (self.lately_accepted + self.lately_rejected + 1)
        if not self.reliability:
            return own
        return min(max(own, self.reliability.low), self.reliability.high / _AS_GOOD_AS_NEW, 1)

    @property
    def is_blank(self) -> bool:
        return self == Record(self.key)

    @property
    def throttled(self) -> bool:
        """While others can do the work, it then gets only a trial now and then."""
        return self.streak >= _STREAK_TO_THROTTLE

    def is_trusted_alone(self, confidence: float | None) -> bool:
        return bool(confidence and self.reliability and self.reliability.mean >= confidence)

    def note_run(self, *, delivered: bool) -> None:
        """Work that is given back, or overtaken, is not delivered either."""
        self.lately_delivered = self.lately_delivered * _KEPT_PER_RUN + delivered
        self.lately_failed = self.lately_failed * _KEPT_PER_RUN + (not delivered)

    def note_judged(self, *, accepted: bool) -> None:
        self.accepted += accepted
        self.rejected += not accepted
        self.lately_accepted = self.lately_accepted * _KEPT_PER_RUN + accepted
        self.lately_rejected = self.lately_rejected * _KEPT_PER_RUN + (not accepted)

    def note_success(self) -> None:
        if self.throttled:
            self.lately_failed = 0  # whatever was broken has been mended
        self.streak = self.trials = 0

    def note_setback(self, now: float, pause_seconds: float) -> None:
        self.streak += 1
        if self.streak == _STREAK_TO_THROTTLE:
            self.trial_at = now + pause_seconds

    def begin_trial(self, now: float, pause_seconds: float) -> None:
        self.trials += 1
        self.trial_at = now + min(pause_seconds * 2 ** min(self.trials, 20), _LONGEST_PAUSE_SECONDS)

    def let_a_minute_pass(self) -> None:
        self.lately_failed = max(0, self.lately_failed * _KEPT_PER_MINUTE - 0.01)


@dataclass(slots=True)
class Trend:
    """Reliability over time, in a bounded number of points that thin out as they age."""

    key: str
    points: list[tuple[float, Reliability]] = field(default_factory=list)

    def is_due(self, now: float) -> bool:
        return not self.points or now - self.points[-1][0] >= _TREND_SECONDS

    def add(self, now: float, reliability: Reliability) -> None:
        self.points.append((now, reliability))
        if len(self.points) > _TREND_POINTS:
            half = _TREND_POINTS // 2
            self.points = self.points[:half:2] + self.points[half:]
