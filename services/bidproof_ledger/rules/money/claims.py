"""How much is believed of the model tokens and the money that agents report.

A report is the agent's own word, so a very large one counts only if most owners make such reports.
Otherwise one agent could stop any batch that has a `max_tokens` or a `max_spend`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from bidproof.protocol.money import BILLION, ORDINARY_BILLIONTHS, ORDINARY_TOKENS
from bidproof_ledger.rows.submissions import Submission

_MOST_TOKENS = 10_000_000
# Far above the ordinary, since a unit of one currency is worth thousands of another.
_MOST_BILLIONTHS = 100_000 * BILLION

_Large = dict[str, tuple[int, int]]


class Claims(NamedTuple):
    runs: int
    ordinary: int
    large: _Large  # for each owner that has reported, the runs and the sum of its large reports
    most_per_run: int

    @property
    def believed(self) -> int:
        """A run whose report is doubted counts as an ordinary one."""
        if not any(map(any, self.large.values())):
            return self.ordinary
        doubted_runs = sum(self.large[owner][0] for owner in self.doubted_owners)
        large = sum(amount for _, amount in self.large.values())
        usual = self.ordinary // max(self.runs - doubted_runs, 1)
        return self.ordinary + large - self.doubted + doubted_runs * usual

    @property
    def doubted(self) -> int:
        return sum(self.large[owner][1] for owner in self.doubted_owners)

    @property
    def doubted_owners(self) -> list[str]:
        large = {owner: claim for owner, claim in self.large.items() if claim[0]}
        if 2 * len(large) <= len(self.large):
            return list(large)
        return [o for o, (runs, amount) in large.items() if amount > runs * self.most_per_run]

    @property
    def rest_on_one_owner(self) -> bool:
        """Whether there are large reports, and no other owner's to hold them against."""
        return [runs > 0 for runs, _ in self.large.values()] == [True]


def tokens(submission: Submission) -> Claims:
    return Claims(submission.runs, submission.tokens, submission.large_claims, _MOST_TOKENS)


def spend(submission: Submission) -> Claims:
    return Claims(submission.runs, submission.billionths, submission.large_spends, _MOST_BILLIONTHS)


def note_tokens(submission: Submission, owner: str, reported: Sequence[int]) -> None:
    submission.tokens += _ordinary(submission.large_claims, owner, reported, ORDINARY_TOKENS)


def note_spend(submission: Submission, owner: str, reported: Sequence[int]) -> None:
    large = submission.large_spends
    submission.billionths += _ordinary(large, owner, reported, ORDINARY_BILLIONTHS)


def _ordinary(by_owner: _Large, owner: str, reported: Sequence[int], ceiling: int) -> int:
    """Set the large reports apart, and return the sum of the others."""
    large = [amount for amount in reported if amount > ceiling]
    if reported:
        runs, amount = by_owner.get(owner, (0, 0))
        by_owner[owner] = (runs + len(large), amount + sum(large))
    return sum(reported) - sum(large)
