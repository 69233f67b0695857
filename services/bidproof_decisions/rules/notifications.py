"""Notifications: told on the bus at once, and kept until the webhook confirms them.

Each decision has one in flight at most, so the webhook gets them in order, and those that wait
behind it can still be replaced.
"""

from bidproof.decisions.requests import AcknowledgeNotification, SetWebhook
from bidproof.decisions.views import Fact, Notification, NotificationStatus
from bidproof.errors import Conflict, NotFound
from bidproof.protocol.replies import Done
from bidproof.protocol.tokens import DAY_SECONDS
from bidproof.runtime.core.messages import Internal
from bidproof.runtime.core.step import Request, Step
from bidproof_decisions.rows import Case, NotificationRow, Webhook
from bidproof_decisions.rules import access
from bidproof_decisions.state import BY_NUMBER, WEBHOOK, DecisionsState

STATUS, CONSULTATION = "status", "consultation"
MOST_IN_FLIGHT = 32
_LONGEST_PAUSE_SECONDS = 300


class Attempted(Internal, frozen=True):
    """What became of one post to the webhook."""

    id: str
    attempts_before: int
    error: str | None


def notify(
    state: DecisionsState,
    step: Step,
    case: Case,
    event: str,
    *,
    topic: str = STATUS,
    fact: Fact | None = None,
) -> None:
    snapshot = Notification(
        id=step.new_id(), event=event, at=step.at, decision=case.view, fact=fact
    )
    for name, principal in state.principals.items():
        if principal.role != "agent" and not principal.revoked and access.may_see(principal, case):
            step.tell(name, "decision", snapshot.to_json())
    state.last_notification += 1
    row = NotificationRow(snapshot.id, state.last_notification, case.id, topic, step.now, snapshot)
    if WEBHOOK not in state.webhooks:
        row.status = "acknowledged"  # the bus was its only way out
    else:
        for older in state.notifications.values():
            replaced = older.decision == case.id and (older.topic == topic or case.is_closed)
            if replaced and older.status == "pending":
                _move(state, older, "cancelled")
    state.notifications.put(row)


def start_next(state: DecisionsState, step: Step) -> None:
    rows = sorted(state.notifications.values(), key=BY_NUMBER)
    busy = {row.decision for row in state.in_flight()}
    for row in rows:
        if WEBHOOK not in state.webhooks:
            if row.status in ("pending", "submitting"):
                row.error = "the webhook was removed"
                _move(state, row, "cancelled")
        elif row.status == "pending" and row.decision not in busy and len(busy) < MOST_IN_FLIGHT:
            busy.add(row.decision)
            row.started_at = row.due_at = step.now
            _move(state, row, "submitting")


def on_attempted(state: DecisionsState, step: Step, attempt: Attempted) -> None:
    row = state.notifications.get(attempt.id)
    if row is None or (row.status, row.attempts) != ("submitting", attempt.attempts_before):
        return
    pause = state.tuning.backoff_seconds * 2 ** min(row.attempts, 20)
    row.due_at = step.now + min(pause, _LONGEST_PAUSE_SECONDS)
    row.attempts, row.error = row.attempts + 1, attempt.error
    if attempt.error is None:
        _move(state, row, "acknowledged")
    elif step.now - row.started_at > DAY_SECONDS:
        _move(state, row, "failed")
        step.log("warning", "notification_failed", notification=row.id)
    else:
        state.notifications.put(row)


def on_acknowledge(
    state: DecisionsState, step: Step, request: Request[AcknowledgeNotification]
) -> Done:
    if not (row := state.notifications.get(request.body.notification_id)):
        raise NotFound(f"there is no notification {request.body.notification_id!r}")
    if row.status == "cancelled":
        raise Conflict("this notification was cancelled")
    _move(state, row, "acknowledged")
    return Done()


def on_set_webhook(state: DecisionsState, step: Step, request: Request[SetWebhook]) -> Done:
    url, secret = request.body.url, request.body.secret
    if url and secret:
        state.webhooks.put(Webhook(WEBHOOK, url, secret))
    else:
        state.webhooks.drop(WEBHOOK)
    for row in state.in_flight():
        row.due_at = step.now
        state.notifications.put(row)
    return Done()


def _move(state: DecisionsState, row: NotificationRow, status: NotificationStatus) -> None:
    row.status = status
    state.notifications.put(row)
    state.outbox_stirred = True
