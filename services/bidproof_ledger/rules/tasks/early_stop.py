"""Pauses a submission in which most of a stretch of tasks have failed.

A stretch is counted in the order of submission. Failures take longer than successes, so in the
order of ending a few scattered ones would crowd together at the end of every batch.
"""

from bidproof.protocol.json_values import storable
from bidproof.protocol.views import TaskError
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows.submissions import Submission
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules.money import reservations
from bidproof_ledger.state import LedgerState

_STRETCH = 50
_MOST = _STRETCH // 2 + 1
_FAILURES_KEPT = 2 * _STRETCH
# Whoever resumes has seen the trouble. It is new only after this many tasks without it.
_CALM_TASKS = 4 * _STRETCH
_PAUSED = f"paused, since {_MOST} of its "


def note_failure(state: LedgerState, step: Step, task: TaskRecord, error: TaskError) -> None:
    submission, ordinal = state.submission_of(task), _ordinal(task)
    others = [each for each in submission.failed_ordinals if each != ordinal]
    submission.failed_ordinals = [*others, ordinal][-_FAILURES_KEPT:]
    near = [each for each in submission.failed_ordinals if abs(each - ordinal) < _STRETCH]
    if not (submission.limits.stop_early and _most_of_a_stretch(near)):
        return
    before, submission.failing_at = submission.failing_at, ordinal
    if before is None or abs(ordinal - before) > _CALM_TASKS:
        which = "first" if max(near) <= _STRETCH else "latest"
        submission.paused = submission.paused or storable(
            f"{_PAUSED}{which} {_STRETCH} tasks failed, "
            f"the last with {error.failure_class}: {error.message}"
        )
        reservations.recall(state, step, submission)


def note_replaced(state: LedgerState, old: TaskRecord) -> None:
    """A mended handler gets a new trial, and is paused again if it still fails."""
    if old.status != "failed":
        return
    submission = state.submissions.put(state.submission_of(old))
    submission.failed_ordinals = [n for n in submission.failed_ordinals if n != _ordinal(old)]
    if not _most_of_a_stretch(submission.failed_ordinals):
        submission.failing_at = None
        if (submission.paused or "").startswith(_PAUSED):
            submission.paused = None


def start_over(submission: Submission) -> None:
    submission.failed_ordinals, submission.failing_at = [], None


def _ordinal(task: TaskRecord) -> int:
    return task.ordinal or task.number


def _most_of_a_stretch(ordinals: list[int]) -> bool:
    ordered = sorted(ordinals)
    spans = zip(ordered, ordered[_MOST - 1 :], strict=False)
    return any(last - first < _STRETCH for first, last in spans)
