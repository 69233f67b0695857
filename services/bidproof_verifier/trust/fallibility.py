"""Whether the work of a scope is such that most agents err, and so may err together."""

from collections.abc import Collection
from dataclasses import dataclass
from math import log

from bidproof_verifier.trust.records import Record

# An agent that errs more often than this is no correct program with a rare slip.
FALLIBLE_ERROR = 0.03
# Past this many answers all agents weigh the same, so winning auctions buys no say.
_FULL_SAY_ANSWERS = 5
# Shares of fallible agents. They lie apart, so that a scope does not flicker between the two kinds.
_TO_BECOME_HARD = 0.5
_TO_STAY_HARD = 0.35
_LEAST_SPLITS = 1.5
# More than a few liars cause by their first lies.
_MANY_SPLITS = 6
# Fewer splits than this, over some 500 pairs, are slips.
_LEAST_SPLIT_SHARE = 0.018
_LONG_KEPT_PER_PAIR = 0.998
_KEPT_PER_PAIR = 0.99
_RECORDS_REVIEWED_PER_TASK = 16


@dataclass(slots=True)
class Fallibility:
    """Liars among correct programs are a minority, and once marked are not the best on any task.

    On hard work nearly everyone errs, and even the best two agents on a task go on disagreeing.
    """

    is_hard: bool = False
    # Tasks with two owners, and those on which the best two split, up to the last such one.
    pairs: float = 0.0
    splits: float = 0.0
    pairs_since: int = 0
    # The same with a longer memory, and up to now.
    long_pairs: float = 0.0
    long_splits: float = 0.0
    tasks_to_review: int = 0

    def count_pair(self, *, is_split: bool) -> None:
        self.long_pairs = self.long_pairs * _LONG_KEPT_PER_PAIR + 1
        self.long_splits = self.long_splits * _LONG_KEPT_PER_PAIR + is_split
        self.pairs_since += 1
        if is_split:
            kept = _KEPT_PER_PAIR**self.pairs_since
            self.pairs = self.pairs * kept + (1 - kept) / (1 - _KEPT_PER_PAIR)
            self.splits = self.splits * kept + 1
            self.pairs_since = 0

    def review(self, records: Collection[Record]) -> None:
        """Call it after each task. Among many agents it looks less often, to keep the cost flat."""
        self.tasks_to_review -= 1
        if self.tasks_to_review >= 0:
            return
        self.tasks_to_review = len(records) // _RECORDS_REVIEWED_PER_TASK
        keeps_splitting = self._keeps_splitting()
        # In a crowd of passers-by most records are clean only because they are short.
        telling = min(self.splits, _FULL_SAY_ANSWERS) * keeps_splitting
        fallible = sound = 0.0
        for record in records:
            known = record.known_right + record.known_wrong
            wrong = record.known_wrong + record.agreed_wrong
            answers = known + record.agreed_right + record.agreed_wrong
            # Agents that always agree show their errors on known answers alone.
            misses_known = record.known_wrong > max(1.5, FALLIBLE_ERROR * known)
            if misses_known or (keeps_splitting and wrong > max(0.4, FALLIBLE_ERROR * answers)):
                fallible += min(answers, _FULL_SAY_ANSWERS)
            elif answers >= telling:
                sound += min(answers, _FULL_SAY_ANSWERS)
        share = _TO_STAY_HARD if self.is_hard and self.splits > _MANY_SPLITS else _TO_BECOME_HARD
        self.is_hard = fallible > share * (fallible + sound)

    def _keeps_splitting(self) -> bool:
        """Whether splits are common, and the calm since the last is no longer than chance gives."""
        if self.splits < (1 if self.is_hard else _LEAST_SPLITS):
            return False
        if self.long_splits < _LEAST_SPLIT_SHARE * self.long_pairs:
            return False
        return self.pairs_since * self.splits / self.pairs < 4 + 1.5 * log(self.splits)
