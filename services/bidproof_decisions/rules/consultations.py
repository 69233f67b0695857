"""The messages of a consultation, from the queue to the consultant's reply."""

from collections.abc import Sequence
from typing import Any, TypeVar

from bidproof.decisions.consultation import Claimed, ClaimMessage, Consultation, ReplyToMessage
from bidproof.decisions.requests import Consult, ResolveMessage
from bidproof.decisions.views import ThreadMessage
from bidproof.errors import Conflict, NotFound, TooLarge
from bidproof.protocol.base import Message
from bidproof.protocol.limits import MIB
from bidproof.protocol.replies import Done
from bidproof.runtime.core.step import Request, Step
from bidproof_decisions.rows import Case, MessageRow
from bidproof_decisions.rules import access, notifications
from bidproof_decisions.rules.bindings import require_binding
from bidproof_decisions.state import DecisionsState

M = TypeVar("M", bound=Message)

_MOST_QUESTIONS = 200
# The pause before telling a consultant again grows to this many heartbeats.
_LONGEST_PAUSE = 5


def on_consult(state: DecisionsState, step: Step, request: Request[Consult]) -> ThreadMessage:
    case, asked = access.to_change(state, request), request.body
    binding = require_binding(case)
    named = (asked.consultant or binding.consultant, asked.thread_id or binding.thread_id)
    if named != (binding.consultant, binding.thread_id):
        raise Conflict(f"messages of {case.id} go to {binding.consultant}, {binding.thread_id!r}")
    questions = [m.view for m in state.thread_of(case) if m.view.kind == "question"]
    for earlier in questions:
        if earlier.client_key == asked.client_key:
            if earlier.text != asked.text:
                raise Conflict(
                    "this client_key was used for another text; choose a new one",
                    reason="key_reused",
                )
            return earlier
    access.require_unclosed(case)
    if len(questions) >= _MOST_QUESTIONS:
        raise TooLarge(f"the limit is {_MOST_QUESTIONS} messages in a consultation")
    return queue(state, step, case, request.sender.name, "question", asked.text, asked.client_key)


def queue(
    state: DecisionsState,
    step: Step,
    case: Case,
    by: str,
    kind: str,
    text: str,
    key: str | None = None,
) -> ThreadMessage:
    view = ThreadMessage(
        id=step.new_id(),
        decision_id=case.id,
        kind=kind,
        client_key=key,
        text=text,
        status="queued",
        by=by,
        at=step.at,
    )
    state.messages.put(MessageRow(view.id, case.id, len(state.thread_of(case)) + 1, view))
    return view


def on_claim(state: DecisionsState, step: Step, request: Request[ClaimMessage]) -> Claimed:
    _, message = _find(state, request)
    _require_claimable(message, request.body.claim)
    tuning = state.tuning
    message.claim, message.due_at = request.body.claim, step.now + tuning.lease_seconds
    if message.status != "claimed":
        _move(state, message, "claimed")
    return Claimed(heartbeat_seconds=tuning.heartbeat_seconds, lease_seconds=tuning.lease_seconds)


def on_reply(state: DecisionsState, step: Step, request: Request[ReplyToMessage]) -> Done:
    (case, message), reply = _find(state, request), request.body
    if (message.view.reply, message.view.error) == (reply.text, reply.error):
        return Done()
    _require_claimable(message, reply.claim)
    _finish(state, step, message, reply=reply.text, error=reply.error)
    notifications.notify(state, step, case, "replied", topic=notifications.CONSULTATION)
    return Done()


def on_resolve(
    state: DecisionsState, step: Step, request: Request[ResolveMessage]
) -> ThreadMessage:
    """Resolving a message again changes nothing."""
    _, message = _find(state, request)
    if request.body.action == "abandon":
        if message.status != "completed":
            _finish(state, step, message, error=f"abandoned by {request.sender.name}")
    elif message.status == "uncertain":
        message.claim, message.due_at, message.times_told = None, 0, 0
        _move(state, message, "queued")
    elif message.status != "queued":
        raise Conflict(
            f"the message is {message.status}; only an uncertain one can be retried",
            reason="wrong_status",
        )
    return message.view


def abandon_all(state: DecisionsState, step: Step, case: Case) -> None:
    for message in state.thread_of(case):
        if message.status != "completed":
            _finish(state, step, message, error="the decision was withdrawn")


def renew_claims(state: DecisionsState, step: Step) -> None:
    for message in state.messages.values():
        if message.status == "claimed":
            message.due_at = step.now + state.tuning.lease_seconds


def doubt_silent_claims(state: DecisionsState, step: Step) -> None:
    """The consultant may have acted on it, so only a person sends it again."""
    for message in state.due_messages(step.now):
        if message.status == "claimed":
            _move(state, message, "uncertain")
            case = state.cases[message.decision]
            notifications.notify(
                state, step, case, "message_uncertain", topic=notifications.CONSULTATION
            )


def tell_consultants(state: DecisionsState, step: Step) -> None:
    for message in state.due_messages(step.now):
        if message.status != "queued":
            continue
        case = state.cases[message.decision]
        binding = require_binding(case)
        earlier = [m.view for m in state.thread_of(case) if m.number < message.number]
        consultation = Consultation(
            decision=case.view,
            thread_id=binding.thread_id,
            message=message.view,
            thread=_latest(earlier),
            facts=_latest([fact.view for fact in state.facts_of(case)]),
        )
        step.tell(binding.consultant, "consultation", consultation.to_json())
        message.times_told += 1
        pause = state.tuning.heartbeat_seconds * min(message.times_told, _LONGEST_PAUSE)
        message.due_at = step.now + pause


def _find(state: DecisionsState, request: Request[Any]) -> tuple[Case, MessageRow]:
    case = access.to_change(state, request)
    message = state.messages.get(request.body.message_id)
    if message is None or message.decision != case.id:
        raise NotFound(f"{case.id} has no message {request.body.message_id!r}")
    return case, message


def _require_claimable(message: MessageRow, claim: str) -> None:
    if message.status == "completed":
        raise Conflict("the message is completed")
    if message.claim not in (None, claim):
        raise Conflict(f"the message is {message.status} under another claim")


def _move(state: DecisionsState, message: MessageRow, status: str, **changes: Any) -> None:
    message.status = status
    message.view = message.view.model_copy(update={"status": status, **changes})
    state.messages.put(message)


def _finish(state: DecisionsState, step: Step, message: MessageRow, **outcome: str | None) -> None:
    _move(state, message, "completed", completed_at=step.at, **outcome)


def _latest(items: Sequence[M]) -> list[M]:
    """As many of the last as leave room for the rest of a bus message."""
    start, room = len(items), MIB
    while start and (room := room - len(items[start - 1].to_json())) >= 0:
        start -= 1
    return list(items[start:])
