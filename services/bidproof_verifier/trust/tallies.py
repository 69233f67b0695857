"""Counts of right and wrong answers, and of which label was mistaken for which."""

from collections.abc import Container
from dataclasses import dataclass, field

# Counts fade by this much for each answer, so a tally spans some 500 of them.
_KEPT_PER_ANSWER = 0.998
_FADE_EVERY = 25
_NEGLIGIBLE = 0.01
_KNOWN_WORTH = 2.5

# How often each label was said, by the label that was true.
Confusion = dict[str, dict[str, float]]


@dataclass(slots=True, kw_only=True)
class Tally:
    """Known answers and agreement are counted apart, as the worth of agreement can change."""

    known_right: float = 0.0
    known_wrong: float = 0.0
    agreed_right: float = 0.0
    agreed_wrong: float = 0.0
    known: Confusion = field(default_factory=dict)
    agreed: Confusion = field(default_factory=dict)
    answers: int = 0

    def counts(self, faith: float) -> tuple[float, float]:
        """Right and wrong answers, where one judged by agreement is worth `faith`."""
        return (
            _KNOWN_WORTH * self.known_right + faith * self.agreed_right,
            _KNOWN_WORTH * self.known_wrong + faith * self.agreed_wrong,
        )

    def evidence(self, faith: float) -> tuple[float, float]:
        """As `counts`, scaled to the answers really seen: weighing one more makes it no surer."""
        right, wrong = self.counts(faith)
        extra = (_KNOWN_WORTH - 1) * (self.known_right + self.known_wrong)
        scale = 1 - extra / (right + wrong) if extra else 1.0
        return right * scale, wrong * scale

    def times_said(self, truth: str, faith: float) -> dict[str, float]:
        times = {label: faith * count for label, count in self.agreed.get(truth, {}).items()}
        for label, count in self.known.get(truth, {}).items():
            times[label] = times.get(label, 0.0) + _KNOWN_WORTH * count
        return times

    def count(self, right: float, wrong: float, labels: Container[str], *, known: bool) -> None:
        if known:
            self.known_right += right
            self.known_wrong += wrong
        else:
            self.agreed_right += right
            self.agreed_wrong += wrong
        self.answers += 1
        if not self.answers % _FADE_EVERY:
            self._fade(labels)

    def confuse(self, truth: str, label: str, worth: float, *, known: bool) -> None:
        if worth > _NEGLIGIBLE:
            row = (self.known if known else self.agreed).setdefault(truth, {})
            row[label] = row.get(label, 0.0) + worth

    def _fade(self, labels: Container[str]) -> None:
        """Forget a little, along with the labels that have gone out of use."""
        kept = _KEPT_PER_ANSWER**_FADE_EVERY
        self.known_right *= kept
        self.known_wrong *= kept
        self.agreed_right *= kept
        self.agreed_wrong *= kept
        self.known = _scaled(self.known, kept, labels)
        self.agreed = _scaled(self.agreed, kept, labels)


def _scaled(confusion: Confusion, kept: float, labels: Container[str]) -> Confusion:
    return {
        truth: {
            label: round(count * kept, 3)
            for label, count in row.items()
            if count > 2 * _NEGLIGIBLE and label in labels
        }
        for truth, row in confusion.items()
        if truth in labels
    }
