"""What is remembered of a scope as a whole: its labels, and what agreement is worth there."""

from dataclasses import dataclass, field
from math import log

from bidproof_verifier.trust.calibration import Calibration
from bidproof_verifier.trust.fallibility import Fallibility
from bidproof_verifier.trust.tallies import Tally

MAX_LABELS = 16
_KEPT_PER_TASK = 0.998
_KEPT_PER_KNOWN_ANSWER = 0.99
_MOST_WRONG_LABELS = 0.05
_MOST_NOVELTY = 0.25
_HALF_FAITH_MISLED = 0.17
_LEAST_LABEL_SHARE = 0.03
_MOST_FLAWLESS = 0.4
_LEAST_FLAWLESS = 0.01


@dataclass(slots=True)
class ScopeStats:
    scope: str
    # How often each of the commonest labels was the answer.
    labels: dict[str, float] = field(default_factory=dict)
    # The answers of all agents together.
    pool: Tally = field(default_factory=Tally)
    tasks: float = 0.0
    novel: float = 0.0
    compared: float = 0.0
    contested: float = 0.0
    # Wrong answers that followed another on their task, and those of them that repeated one.
    later_errors: float = 0.0
    repeated_errors: float = 0.0
    # Known answers on which several agents were heard, and those that most of them missed.
    tested: float = 0.0
    misled: float = 0.0
    # Known answers, and those of them that were taken for a mistake of the requester's.
    given: float = 0.0
    excused: float = 0.0
    fallibility: Fallibility = field(default_factory=Fallibility)
    calibration: Calibration = field(default_factory=Calibration)

    @property
    def is_hard(self) -> bool:
        return self.fallibility.is_hard

    @property
    def has_few_labels(self) -> bool:
        """Whether three answers in four are among the 16 most familiar."""
        return len(self.labels) > 1 and self.novel < _MOST_NOVELTY * self.tasks

    @property
    def faith(self) -> float:
        """The worth of an answer judged by agreement, which falls where majorities mislead."""
        misleading = self.misled / (self.tested + 2)
        return 1 / (1 + (misleading / _HALF_FAITH_MISLED) ** 6)

    @property
    def flawless_share(self) -> float:
        """The prior chance that an agent never errs: low where agents often disagree."""
        calm = 1 - self.contested / (self.compared + 1)
        return max(_MOST_FLAWLESS * calm**6, _LEAST_FLAWLESS)

    @property
    def collision(self) -> float:
        """The chance that a wrong answer repeats another. Until shown otherwise, it does."""
        return max((self.repeated_errors + 5) / (self.later_errors + 5), 0.1)

    @property
    def independence(self) -> float:
        """The share of several agents' evidence that is kept: less where they often disagree."""
        return 1 - 0.6 * self.contested / (self.compared + 5)

    @property
    def may_excuse(self) -> bool:
        """Whether so few known answers were contradicted that each could be a slip in a label."""
        return self.excused < 1 + _MOST_WRONG_LABELS * self.given

    def confidence(self, support: float) -> float:
        """On hard work, agreement is worth only what known answers have shown."""
        return self.calibration.confidence(support) if self.is_hard else support

    def times_known(self, label: str) -> float:
        """How many answers were given to tasks that are known to have this label."""
        return sum(self.pool.known.get(label, {}).values())

    def log_priors(self) -> dict[str, float]:
        """Shares among the model's own verdicts are flattened, since they would feed on them.

        Where agreement misleads, the shares among known answers take their place.
        """
        faith, labels = self.faith, self.labels
        known = {label: self.times_known(label) for label in labels}
        total = sum(labels.values()) + 5 * len(labels)
        total_known = sum(known.values()) + 30 * len(labels)
        return {
            label: 0.85 * faith * log((count + 5) / total + _LEAST_LABEL_SHARE)
            + (1 - faith) * log((known[label] + 30) / total_known + _LEAST_LABEL_SHARE)
            for label, count in labels.items()
        }

    def count_answer(self, label: str, beliefs: dict[str, float]) -> None:
        """Count a task's best answer, less the share that belongs to familiar rivals."""
        self.tasks = self.tasks * _KEPT_PER_TASK + 1
        self.novel *= _KEPT_PER_TASK
        labels = self.labels
        if label not in labels:
            self.novel += 1
            if len(labels) == MAX_LABELS:
                del labels[min(labels, key=labels.__getitem__)]
        labels[label] = labels.get(label, 0.0) + 1
        for rival, belief in beliefs.items():
            if rival != label and rival in labels:
                labels[rival] += belief
                labels[label] -= belief
        if labels[label] > 1 / (1 - _KEPT_PER_TASK):
            self.labels = {name: count / 2 for name, count in labels.items() if count >= 0.5}

    def count_comparison(self, *, contested: bool) -> None:
        self.compared = self.compared * _KEPT_PER_TASK + 1
        self.contested = self.contested * _KEPT_PER_TASK + contested

    def count_errors(self, wrong: list[str]) -> None:
        if len(wrong) > 1:
            kept = _KEPT_PER_KNOWN_ANSWER
            self.later_errors = self.later_errors * kept + len(wrong) - 1
            self.repeated_errors = self.repeated_errors * kept + len(wrong) - len(set(wrong))

    def count_known(self, *, excused: bool) -> None:
        self.given = self.given * _KEPT_PER_KNOWN_ANSWER + 1
        self.excused = self.excused * _KEPT_PER_KNOWN_ANSWER + excused

    def count_test(self, *, misled: bool) -> None:
        self.tested = self.tested * _KEPT_PER_KNOWN_ANSWER + 1
        self.misled = self.misled * _KEPT_PER_KNOWN_ANSWER + misled
