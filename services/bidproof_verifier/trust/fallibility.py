"""Whether the work of a scope is such that most agents err, and so may err together."""

from collections.abc import Collection
from dataclasses import dataclass
from math import log, sqrt

from bidproof_verifier.trust.records import Record

# An agent that errs more often than this is no correct program with a rare slip.
FALLIBLE_ERROR = 0.03
# Models that are nearly alike seldom outvote each other, however often they are wrong. So a far
# lower rate of errors will do, if nearly all agents have it.
_BLEMISH = 0.004
_NEARLY_ALL = 0.8
_MOST = 0.6
# Past this many answers all agents weigh the same, so winning auctions buys no say.
_FULL_SAY_ANSWERS = 5
# Shares of fallible agents. They lie apart, so that a scope does not flicker between the two kinds.
_TO_BECOME_HARD = 0.5
_TO_STAY_HARD = 0.35
_LEAST_SPLITS = 1.5
_SEVERAL_SPLITS = 2.5
# More than a few liars cause by their first lies.
_MANY_SPLITS = 6
_KEPT_PER_PAIR = 0.995
# Wrong answers are taken for slips until they pass this share by a margin.
_SLIPS = 0.012
# In standard errors: for all agents together, and for any one, since one of many will be unlucky.
_MARGINS_TO_BECOME_HARD = (3.0, 3.5)
_MARGINS_TO_STAY_HARD = (0.5, 2.5)
_ANSWERS_PER_RECORD = 500
# Slips seldom fall on one task, so each wrong answer after its first counts for this many.
_SHARED_ERROR_WORTH = 3
_KEPT_PER_ANSWER = 0.9998
_PAIRS_TO_WATCH = 100
# If a scope turns hard after more tasks than this, it is likelier that the work has changed.
TASKS_ON_TRIAL = 1000
_RECORDS_REVIEWED_PER_TASK = 16


@dataclass(slots=True)
class Fallibility:
    """Liars among correct programs are a minority, and once marked are not the best on any task.

    On hard work nearly everyone errs, and even the best two agents on a task go on disagreeing.
    """

    is_hard: bool = False
    # Tasks since the scope began, or was last hard.
    calm_tasks: int = 0
    # Tasks with two owners, and those on which the best two split, up to the last such one.
    pairs: float = 0.0
    splits: float = 0.0
    pairs_since: int = 0
    # Answers that were checked, and the weight of the wrong ones.
    answers: float = 0.0
    errors: float = 0.0
    tasks_to_review: int = 0

    @property
    def is_in_doubt(self) -> bool:
        """Whether the best two have split so lately that only more checks can tell why."""
        is_recent = self.splits > 0 and self.pairs_since < _PAIRS_TO_WATCH
        is_on_trial = not self.is_hard and self.calm_tasks <= TASKS_ON_TRIAL
        return is_on_trial and (is_recent or self._keeps_splitting())

    def count_pair(self, *, is_split: bool) -> None:
        self.pairs_since += 1
        if is_split:
            kept = _KEPT_PER_PAIR**self.pairs_since
            self.pairs = self.pairs * kept + (1 - kept) / (1 - _KEPT_PER_PAIR)
            self.splits = self.splits * kept + 1
            self.pairs_since = 0

    def count_answers(self, answers: int, wrong: int) -> None:
        kept = _KEPT_PER_ANSWER**answers
        self.answers = self.answers * kept + answers
        self.errors = self.errors * kept + min(wrong, 1) + _SHARED_ERROR_WORTH * max(wrong - 1, 0)

    def review(self, records: Collection[Record]) -> None:
        """Call it after each task. Among many agents it looks less often, to keep the cost flat."""
        self.tasks_to_review -= 1
        if self.tasks_to_review >= 0:
            return
        self.tasks_to_review = len(records) // _RECORDS_REVIEWED_PER_TASK
        keeps_splitting = self._keeps_splitting() and self._errs_beyond_slips(records)
        # In a crowd of passers-by most records are clean only because they are short.
        telling = min(self.splits, _FULL_SAY_ANSWERS) * keeps_splitting
        everyone = fallible = blemished = 0.0
        for record in records:
            known = record.known_right + record.known_wrong
            wrong = record.known_wrong + record.agreed_wrong
            answers = known + record.agreed_right + record.agreed_wrong
            # Agents that always agree show their errors on known answers alone.
            misses_known = record.known_wrong > max(1.5, FALLIBLE_ERROR * known)
            is_blemished = keeps_splitting and wrong > max(0.4, _BLEMISH * answers)
            if misses_known or is_blemished or answers >= telling:
                say = min(answers, _FULL_SAY_ANSWERS)
                everyone += say
                blemished += say * is_blemished
                fallible += say * (
                    misses_known or (is_blemished and wrong > FALLIBLE_ERROR * answers)
                )
        share = _TO_STAY_HARD if self.is_hard and self.splits > _MANY_SPLITS else _TO_BECOME_HARD
        nearly_all = _MOST if self.is_hard and self.splits > _SEVERAL_SPLITS else _NEARLY_ALL
        self.is_hard = fallible > share * everyone or blemished > nearly_all * everyone

    def _keeps_splitting(self) -> bool:
        """Whether the best two have split, and the calm since is no longer than chance gives."""
        if self.splits < (1 if self.is_hard else _LEAST_SPLITS):
            return False
        return self.pairs_since * self.splits / self.pairs < 6 + 1.5 * log(self.splits)

    def _errs_beyond_slips(self, records: Collection[Record]) -> bool:
        """All together, or any one: the best agents are asked most, and would hide the others."""
        of_all, of_one = _MARGINS_TO_STAY_HARD if self.is_hard else _MARGINS_TO_BECOME_HARD
        if self.errors > _most_slips(self.answers, of_all):
            return True
        # Given long enough, some agent has a run of slips.
        return self.calm_tasks <= TASKS_ON_TRIAL and any(
            record.known_wrong + record.agreed_wrong
            > _most_slips(min(record.answers, _ANSWERS_PER_RECORD), of_one)
            for record in records
        )


def _most_slips(answers: float, margin: float) -> float:
    return _SLIPS * answers + margin * sqrt(_SLIPS * answers + 1)
