"""The messages of a consultation, from the queue to the consultant's reply."""

from collections.abc import Sequence
from typing import Any, TypeVar

from bidproof.decisions.consulting import Claimed, ClaimMessage, Consultation, ReplyToMessage
from bidproof.decisions.requests import Consult, ResolveMessage
from bidproof.decisions.views import ThreadMessage
from bidproof.errors import Conflict, NotFound, TooLarge
from bidproof.limits import MIB
from bidproof.models import Message
from bidproof.replies import Done
from bidproof.runtime.rules import Request, Step
from bidproof_decisions.rules import access, outbox
from bidproof_decisions.rules.binding import require_binding
from bidproof_decisions.rules.docket import Docket
from bidproof_decisions.rules.records import Case, MessageRow

M = TypeVar("M", bound=Message)

_MOST_QUESTIONS = 200
# The pause before telling a consultant again grows to this many heartbeats.
_LONGEST_PAUSE = 5


def on_consult(docket: Docket, step: Step, request: Request[Consult]) -> ThreadMessage:
    case, asked = access.to_change(docket, request), request.body
    binding = require_binding(case)
    named = (asked.consultant or binding.consultant, asked.thread_id or binding.thread_id)
    if named != (binding.consultant, binding.thread_id):
        raise Conflict(f"messages of {case.id} go to {binding.consultant}, {binding.thread_id!r}")
    questions = [m.view for m in docket.thread_of(case) if m.view.kind == "question"]
    for earlier in questions:
        if earlier.client_key == asked.client_key:
            if earlier.text != asked.text:
                raise Conflict("this client_key was used for another text; choose a new one")
            return earlier
    access.require_unclosed(case)
    if len(questions) >= _MOST_QUESTIONS:
        raise TooLarge(f"the limit is {_MOST_QUESTIONS} messages in a consultation")
    return queue(docket, step, case, request.sender.name, "question", asked.text, asked.client_key)


def queue(
    docket: Docket, step: Step, case: Case, by: str, kind: str, text: str, key: str | None = None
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
    docket.messages.put(MessageRow(view.id, case.id, len(docket.thread_of(case)) + 1, view))
    return view


def on_claim(docket: Docket, step: Step, request: Request[ClaimMessage]) -> Claimed:
    _, message = _find(docket, request)
    _require_claimable(message, request.body.claim)
    tuning = docket.tuning
    message.claim, message.due_at = request.body.claim, step.now + tuning.lease_seconds
    if message.status != "claimed":
        _move(docket, message, "claimed")
    return Claimed(heartbeat_seconds=tuning.heartbeat_seconds, lease_seconds=tuning.lease_seconds)


def on_reply(docket: Docket, step: Step, request: Request[ReplyToMessage]) -> Done:
    (case, message), reply = _find(docket, request), request.body
    if (message.view.reply, message.view.error) == (reply.text, reply.error):
        return Done()
    _require_claimable(message, reply.claim)
    _finish(docket, step, message, reply=reply.text, error=reply.error)
    outbox.notify(docket, step, case, "replied", topic=outbox.CONSULTATION)
    return Done()


def on_resolve(docket: Docket, step: Step, request: Request[ResolveMessage]) -> ThreadMessage:
    """Resolving a message again changes nothing."""
    _, message = _find(docket, request)
    if request.body.action == "abandon":
        if message.status != "completed":
            _finish(docket, step, message, error=f"abandoned by {request.sender.name}")
    elif message.status == "uncertain":
        message.claim, message.due_at, message.times_told = None, 0, 0
        _move(docket, message, "queued")
    elif message.status != "queued":
        raise Conflict(f"the message is {message.status}; only an uncertain one can be retried")
    return message.view


def abandon_all(docket: Docket, step: Step, case: Case) -> None:
    for message in docket.thread_of(case):
        if message.status != "completed":
            _finish(docket, step, message, error="the decision was withdrawn")


def renew_claims(docket: Docket, step: Step) -> None:
    for message in docket.messages.values():
        if message.status == "claimed":
            message.due_at = step.now + docket.tuning.lease_seconds


def doubt_silent_claims(docket: Docket, step: Step) -> None:
    """The consultant may have acted on it, so only a person sends it again."""
    for message in docket.due_messages(step.now):
        if message.status == "claimed":
            _move(docket, message, "uncertain")
            case = docket.cases[message.decision]
            outbox.notify(docket, step, case, "message_uncertain", topic=outbox.CONSULTATION)


def tell_consultants(docket: Docket, step: Step) -> None:
    for message in docket.due_messages(step.now):
        if message.status != "queued":
            continue
        case = docket.cases[message.decision]
        binding = require_binding(case)
        earlier = [m.view for m in docket.thread_of(case) if m.number < message.number]
        consultation = Consultation(
            decision=case.view,
            thread_id=binding.thread_id,
            message=message.view,
            thread=_latest(earlier),
            facts=_latest([fact.view for fact in docket.facts_of(case)]),
        )
        step.tell(binding.consultant, "consultation", consultation)
        message.times_told += 1
        pause = docket.tuning.heartbeat_seconds * min(message.times_told, _LONGEST_PAUSE)
        message.due_at = step.now + pause


def _find(docket: Docket, request: Request[Any]) -> tuple[Case, MessageRow]:
    case = access.to_change(docket, request)
    message = docket.messages.get(request.body.message_id)
    if message is None or message.decision != case.id:
        raise NotFound(f"{case.id} has no message {request.body.message_id!r}")
    return case, message


def _require_claimable(message: MessageRow, claim: str) -> None:
    if message.status == "completed":
        raise Conflict("the message is completed")
    if message.claim not in (None, claim):
        raise Conflict(f"the message is {message.status} under another claim")


def _move(docket: Docket, message: MessageRow, status: str, **changes: Any) -> None:
    message.status = status
    message.view = message.view.model_copy(update={"status": status, **changes})
    docket.messages.put(message)


def _finish(docket: Docket, step: Step, message: MessageRow, **outcome: str | None) -> None:
    _move(docket, message, "completed", completed_at=step.at, **outcome)


def _latest(items: Sequence[M]) -> list[M]:
    """As many of the last as leave room for the rest of a bus message."""
    start, room = len(items), MIB
    while start and (room := room - len(items[start - 1].to_json())) >= 0:
        start -= 1
    return list(items[start:])
