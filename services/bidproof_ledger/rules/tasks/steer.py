"""Limits, pauses, cancels and retries, of a whole submission or of one task."""

from bidproof.errors import Conflict, NotFound
from bidproof.protocol.replies import Done
from bidproof.protocol.requests import Retried, Retry
from bidproof.protocol.submissions import Limits, Steer
from bidproof.protocol.tasks import SETTLED
from bidproof.runtime.core.step import Request, Step
from bidproof_ledger.rows import Sweep
from bidproof_ledger.rows.submissions import Submission, submission_key
from bidproof_ledger.rules.money import costs, reservations
from bidproof_ledger.rules.tasks import approvals, early_stop, outcomes
from bidproof_ledger.rules.tasks.start import retry
from bidproof_ledger.state import LedgerState

_NOT_FINAL = ["blocked", "pending", "running", "verifying", "disputed"]


def on_steer(state: LedgerState, step: Step, request: Request[Steer]) -> Done:
    steer, requester = request.body, request.sender.name
    key = submission_key(requester, steer.submission)
    if key not in state.submissions and steer.action != "limit":
        raise NotFound(f"there is no submission {steer.submission!r}")
    if (sweep := state.sweeps.get(key)) and {sweep.action, steer.action} == {"cancel", "retry"}:
        raise Conflict(f"a {sweep.action} of {steer.submission!r} is still under way")
    submission = state.submissions.get(key) or Submission(key, requester, steer.submission)
    state.submissions.put(submission)
    match steer.action:
        case "limit":
            _set_limits(state, step, submission, steer.limits)
        case "pause":
            submission.paused = "paused; resume it to go on"
            reservations.recall(state, step, submission)
        case "resume":
            submission.paused = None
        case "cancel":
            _start_sweep(state, key, "cancel", _NOT_FINAL)
        case "retry":
            submission.paused = None
            early_stop.start_over(submission)
            _start_sweep(state, key, "retry", list(steer.statuses))
    return Done()


def on_retry(state: LedgerState, step: Step, request: Request[Retry]) -> Retried:
    task = state.named(request.sender, request.body.id)
    if task.revision == request.body.revision:
        if task.status not in SETTLED - {"accepted"}:
            raise Conflict(
                f"{task.id!r} is {task.status}, so there is nothing to retry", reason="wrong_status"
            )
        if task.pruned:
            raise Conflict(f"{task.id!r} was pruned; submit it again", reason="pruned")
        if approvals.is_held_by_parent(state, task):
            raise Conflict(
                f"{task.id!r} is an item of {task.terms.parent!r}, which is not approved; "
                "retry that, and it asks again",
                reason="wrong_status",
            )
        retry(state, step, task)
    return Retried(revision=task.revision, status=task.status)


def continue_sweep(state: LedgerState, step: Step) -> None:
    """Apply a cancel or retry to the next page of its submission's tasks."""
    page = state.fetched.sweep
    if not page or state.sweeps.get(page.job.key) is not page.job:
        return
    sweep = page.job
    for task in page.tasks:
        is_held = sweep.action == "retry" and approvals.is_held_by_parent(state, task)
        if task.status in sweep.statuses and not (task.pruned or task.superseded or is_held):
            (outcomes.cancel if sweep.action == "cancel" else retry)(state, step, task)
    if page.next:
        state.sweeps.put(sweep).after = page.next
    else:
        state.sweeps.drop(sweep.key)


def _set_limits(state: LedgerState, step: Step, submission: Submission, changes: Limits) -> None:
    limits = submission.limits.model_copy(update=changes.model_dump(exclude_unset=True))
    if "max_spend" in changes.model_fields_set:
        costs.end_pause_for_prices(submission)
    if limits == submission.limits:
        return
    submission.limits = limits
    reservations.forget_prices(
        state, (a for a in state.lanes.values() if a.submission == submission.key)
    )
    reservations.recall(state, step, submission)


def _start_sweep(state: LedgerState, key: str, action: str, statuses: list[str]) -> None:
    newest = state.counters["tasks"].value if "tasks" in state.counters else 0
    state.sweeps.put(Sweep(key, action, statuses, after=0, until=newest))
