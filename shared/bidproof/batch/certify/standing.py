"""Where a batch's certification stands."""

from dataclasses import dataclass, field, replace

from bidproof.batch.certify.questions import Question
from bidproof.certificates.certificate import Claim, percent
from bidproof.certificates.measurement import Measurement
from bidproof.certificates.records import Goal
from bidproof.common.text import counted

NOT_MEASURED = (
    "Accuracy not measured: agreement is not truth. --sample 100 measures it, and "
    "--accuracy 0.95 certifies it"
)
_LATER_ATTEMPT = (
    ". The rows or the target have changed since the last draw, so this is a new attempt, "
    "which has less of the risk to use"
)


@dataclass(frozen=True)
class Standing:
    goal: Goal | None = None
    # One of these is set once the goal is reached.
    claim: Claim | None = None
    measurement: Measurement | None = None
    # It still holds, and the goal since is only to measure.
    earlier_claim: Claim | None = None
    # To be reviewed next, in any order. More may follow.
    questions: list[Question] = field(default_factory=list)
    likely_reviews: int = 0
    # By a lower accuracy, the reviews that it would likely take.
    lower: dict[float, int] = field(default_factory=dict)
    # No review has shown yet how good the agents are.
    is_guess: bool = False
    # Why it cannot go on, if that is not for lack of reviews.
    obstacle: str | None = None
    # It was certified, and results have changed since.
    is_void: bool = False
    is_later_attempt: bool = False

    @property
    def is_done(self) -> bool:
        return bool(self.claim or self.measurement)

    def meets(self, wanted: Goal) -> bool:
        """Someone may have set another goal meanwhile."""
        return self.is_done and self.goal is not None and self.goal.covers(wanted)

    def lines(self) -> list[str]:
        if self.earlier_claim:
            now = replace(self, earlier_claim=None)
            return [*Standing(claim=self.earlier_claim).lines(), *now.lines()]
        if done := self.claim or self.measurement:
            first, *rest = done.lines()
            return [f"{'Certified' if self.claim else 'Measured'}: {first}", *rest]
        if self.goal is None:
            return [NOT_MEASURED]
        state = "Accuracy not measured yet" if self.goal.only_measures else "Not certified yet"
        if self.is_void:
            state = "The certificate is void, since results have changed"
        return [f"{state}: {self.obstacle or self.outlook()}"]

    def outlook(self) -> str:
        text = f"about {counted(self.likely_reviews, 'review')} to go"
        if self.goal and self.goal.accuracy:
            text += f" for {percent(self.goal.accuracy)}"
        lower = [f"{count:,} for {percent(accuracy)}" for accuracy, count in self.lower.items()]
        text += f" ({', '.join(lower)})" * bool(lower)
        text += ", which is only a guess until the first are in" * self.is_guess
        return text + _LATER_ATTEMPT * self.is_later_attempt
