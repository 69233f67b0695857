"""What is remembered of one version of one agent, for one capability."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from bidproof_verifier.trust import rates

# Counts fade by this much for each answer, so a record spans some 500 of them.
_KEPT_PER_ANSWER = 0.998
_FADE_EVERY = 25
_NEGLIGIBLE = 0.01
_KNOWN_WORTH = 1.5
_INHERITED_ANSWERS = 30
_RIGHT_LEFT_WHEN_CAUGHT = 3.0

# How often each label was said, by the label that was true.
Confusion = dict[str, dict[str, float]]


@dataclass(slots=True)
class Record:
    """Known answers and agreement are counted apart, as the worth of agreement can change."""

    key: str
    capability: str
    agent: str
    owner: str
    known_right: float = 0.0
    known_wrong: float = 0.0
    agreed_right: float = 0.0
    agreed_wrong: float = 0.0
    known: Confusion = field(default_factory=dict)
    agreed: Confusion = field(default_factory=dict)
    # By peer: known answers that both gave, then those missed by this one, the peer, and both.
    peers: dict[str, list[float]] = field(default_factory=dict)
    answers: int = 0

    def counts(self, faith: float) -> tuple[float, float]:
        """Right and wrong answers, where one judged by agreement is worth `faith`."""
        return (
            _KNOWN_WORTH * self.known_right + faith * self.agreed_right,
            _KNOWN_WORTH * self.known_wrong + faith * self.agreed_wrong,
        )

    def times_said(self, truth: str, faith: float) -> dict[str, float]:
        times = {label: faith * count for label, count in self.agreed.get(truth, {}).items()}
        for label, count in self.known.get(truth, {}).items():
            times[label] = times.get(label, 0.0) + _KNOWN_WORTH * count
        return times

    def count(self, right: float, wrong: float, *, known: bool) -> None:
        if known:
            self.known_right += right
            self.known_wrong += wrong
        else:
            self.agreed_right += right
            self.agreed_wrong += wrong
        self.answers += 1

    def confuse(self, truth: str, label: str, worth: float, *, known: bool) -> None:
        if worth > _NEGLIGIBLE:
            row = (self.known if known else self.agreed).setdefault(truth, {})
            row[label] = row.get(label, 0.0) + worth

    def fade(self, labels: Container[str]) -> None:
        """Forget a little, now and then, along with labels that have gone out of use."""
        if self.answers % _FADE_EVERY:
            return
        kept = _KEPT_PER_ANSWER**_FADE_EVERY
        self.known_right *= kept
        self.known_wrong *= kept
        self.agreed_right *= kept
        self.agreed_wrong *= kept
        self.known = _scaled(self.known, kept, labels)
        self.agreed = _scaled(self.agreed, kept, labels)

    def disgrace(self) -> None:
        """What it earned says nothing of what it has become."""
        self.known_right = 0.0
        self.agreed_right = min(self.agreed_right, _RIGHT_LEFT_WHEN_CAUGHT)
        self.agreed_wrong += 1
        self.known, self.agreed = {}, {}

    def inherit(self, relatives: Iterable["Record"]) -> None:
        """Start from the owner's worst record, if that is worse than having none."""
        worst = max(relatives, key=Record.badness, default=None)
        if worst is None or not worst.is_bad():
            return
        kept = min(1.0, _INHERITED_ANSWERS / sum(worst.counts(1)))
        self.known_right = worst.known_right * kept
        self.known_wrong = worst.known_wrong * kept
        self.agreed_right = worst.agreed_right * kept
        self.agreed_wrong = worst.agreed_wrong * kept

    def badness(self) -> float:
        return rates.fallible_error(*self.counts(1))

    def is_bad(self) -> bool:
        right, wrong = self.counts(1)
        return wrong >= 0.5 and wrong > right / 6


def _scaled(confusion: Confusion, kept: float, labels: Container[str]) -> Confusion:
    return {
        truth: {
            label: round(count * kept, 3)
            for label, count in row.items()
            if count > _NEGLIGIBLE and label in labels
        }
        for truth, row in confusion.items()
        if truth in labels
    }
