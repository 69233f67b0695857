"""How many runs a task takes of each agent, going by the tasks that have ended.

A task leaves the sample when it is retried or superseded, so that the sample tells of the present.
"""

from bidproof_ledger.rows.submissions import Submission
from bidproof_ledger.rows.tasks import TaskRecord

_TRIED = ("accepted", "disputed", "failed")


def note_run(submission: Submission, task: TaskRecord, agent: str) -> None:
    share = submission.share_of(agent)
    share.traced += 1
    if task.runs_by is not None:
        task.runs_by[agent] = task.runs_by.get(agent, 0) + 1
        share.sampled += task.status in _TRIED and not task.superseded


def tally(submission: Submission, task: TaskRecord, change: int) -> None:
    if task.runs_by and task.status in _TRIED:
        submission.sampled += change
        for agent, runs in task.runs_by.items():
            submission.share_of(agent).sampled += change * runs
