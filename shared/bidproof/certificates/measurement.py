"""What a random sample says of a batch's accuracy, and of each agent's."""

from collections.abc import Mapping, Sequence
from math import comb

from pydantic import Field

from bidproof.certificates import rule
from bidproof.certificates.certificate import percent
from bidproof.certificates.progress import Progress
from bidproof.certificates.records import Attempt, Frozen
from bidproof.common.text import counted
from bidproof.protocol.base import Message


class Estimate(Message):
    """The share of `rows` that is right lies between `low` and `high`."""

    right: int
    sample: int
    rows: int
    low: float
    high: float

    @classmethod
    def of(cls, rights: Sequence[bool], rows: int, risk: float) -> "Estimate | None":
        if not rights:
            return None
        low, high = rule.interval(sum(rights), len(rights), rows, risk)
        return cls(right=sum(rights), sample=len(rights), rows=rows, low=low, high=high)

    @property
    def share(self) -> float:
        return self.right / self.sample

    def __str__(self) -> str:
        if self.sample == self.rows:
            return f"{self.share:.1%} ({self.right:,} of all {self.rows:,})"
        # Rounded outward.
        low, high = int(self.low * 1000) / 10, -int(-self.high * 1000 // 1) / 10
        return f"{self.share:.1%} ({low:g}% to {high:g}%; {self.right:,} of {self.sample:,})"


class Measurement(Message):
    """Of the rows as they were before the sample was corrected. Known rows are left out."""

    risk: float
    attempt: int
    rows: int
    known: int
    coverage: float = Field(description="The share of the other rows that had a result")
    accepted: Estimate | None
    best_answers: Estimate | None = Field(description="With a best answer for each dispute")
    agents: dict[str, Estimate]
    best_agent: str | None
    only_agent_right: int
    only_market_right: int
    is_market_better: bool = Field(description="By more than chance would explain")

    def lines(self) -> list[str]:
        if not self.best_answers:
            return ["there is no row to measure: each is known, or has no answer"]
        known = f"; {self.known:,} known or reviewed before are left out" * bool(self.known)
        lines = [
            f"accepted results are right in {self.accepted or 'no sampled row'}",
            f"  That is before the sample was corrected, when they covered {self.coverage:.1%} of "
            f"the rows{known}. Each range holds at a risk of {percent(self.risk)}",
        ]
        if self.best_answers != self.accepted:
            lines.append(f"  With the best answer for every dispute: {self.best_answers}")
        lines += [f"  {agent} alone: {estimate}" for agent, estimate in self.agents.items()]
        if self.best_agent:
            verdict = "did worse" if self.is_market_better else "may have done as well"
            lines.append(
                f"  {self.best_agent}, the best single agent, {verdict}: it was right on "
                f"{counted(self.only_agent_right, 'row')} where the result was wrong, and wrong on "
                f"{self.only_market_right:,} where it was right"
            )
        return lines


def measure(
    attempt: Attempt,
    frozen: Sequence[Frozen],
    progress: Progress,
    gave_result: Mapping[str, Mapping[str, bool]],
) -> Measurement:
    """`gave_result` says, by row and agent, whether its answer agrees with the row's result."""
    drawn_from, risk = frozen[: attempt.frozen], attempt.risk or attempt.goal.risk
    is_right = {row.id: row.id not in progress.errors for row in progress.sample}
    accepted = sum(row.was_accepted for row in drawn_from)
    known = sum(row.was_accepted for row in frozen[attempt.frozen :])
    rights: dict[str, dict[str, bool]] = {}
    for id in is_right:
        for agent, agrees in gave_result[id].items():
            rights.setdefault(agent, {})[id] = agrees
    agents = {
        agent: estimate
        for agent, own in sorted(rights.items())
        for answered in [sum(agent in gave_result[row.id] for row in drawn_from)]
        if (estimate := Estimate.of(list(own.values()), answered, risk))
    }
    best = max(agents, key=lambda agent: agents[agent].low, default=None)
    pairs = [(own, is_right[id]) for id, own in rights.get(best or "", {}).items()]
    wins, losses = pairs.count((False, True)), pairs.count((True, False))
    by_chance = sum(comb(wins + losses, n) for n in range(losses + 1)) / 2 ** (wins + losses)
    return Measurement(
        risk=attempt.goal.risk,
        attempt=attempt.number,
        rows=attempt.rows,
        known=known,
        coverage=accepted / (attempt.rows - known or 1),
        accepted=Estimate.of(
            [is_right[row.id] for row in progress.sample if row.was_accepted], accepted, risk
        ),
        best_answers=Estimate.of(list(is_right.values()), attempt.frozen, risk),
        agents=agents,
        best_agent=best,
        only_agent_right=losses,
        only_market_right=wins,
        is_market_better=by_chance <= attempt.goal.risk,
    )
