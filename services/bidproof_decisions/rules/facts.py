"""What a consultant asks the people, and their answers."""

from bidproof.decisions.requests import AnswerFacts, RequestFacts
from bidproof.decisions.views import Fact
from bidproof.errors import Conflict, NotFound, TooLarge
from bidproof.runtime.core.step import Request, Step
from bidproof_decisions.rows import FactRow
from bidproof_decisions.rules import access, consultations, notifications
from bidproof_decisions.rules.bindings import require_binding
from bidproof_decisions.state import DecisionsState

_MOST_REQUESTS = 100


def on_request(state: DecisionsState, step: Step, request: Request[RequestFacts]) -> Fact:
    case, asked = access.to_change(state, request), request.body
    require_binding(case)
    known = state.facts_of(case)
    for earlier in known:
        if earlier.view.client_key == asked.client_key:
            if earlier.view.question != asked.question:
                raise Conflict(
                    "this client_key was used for another question; choose a new one",
                    reason="key_reused",
                )
            return earlier.view
    access.require_unclosed(case)
    if len(known) >= _MOST_REQUESTS:
        raise TooLarge(f"the limit is {_MOST_REQUESTS} requests for facts in a consultation")
    fact = Fact(
        id=step.new_id(),
        decision_id=case.id,
        client_key=asked.client_key,
        question=asked.question,
        by=request.sender.name,
        at=step.at,
    )
    state.facts.put(FactRow(fact.id, case.id, len(known) + 1, fact))
    notifications.notify(state, step, case, "facts_requested", topic=fact.id, fact=fact)
    return fact


def on_answer(state: DecisionsState, step: Step, request: Request[AnswerFacts]) -> Fact:
    case, given, by = access.to_change(state, request), request.body, request.sender.name
    row = state.facts.get(given.fact_id)
    if row is None or row.decision != case.id:
        raise NotFound(f"{case.id} has no request for facts {given.fact_id!r}")
    if (row.view.answer, row.view.evidence) == (given.answer, given.evidence):
        return row.view
    if row.view.answer is not None:
        raise Conflict(
            f"{row.view.answered_by} has answered this request; add to it in a message",
            reason="already_done",
        )
    access.require_unclosed(case)
    answer = given.model_dump(include={"answer", "evidence"})
    row.view = row.view.model_copy(update=answer | {"answered_by": by, "answered_at": step.at})
    state.facts.put(row)
    evidence = "".join(f"\n- {item}" for item in given.evidence)
    text = f"You asked: {row.view.question}\n\nAnswer: {given.answer}\n\nEvidence:{evidence}"
    consultations.queue(state, step, case, by, "facts", text)
    notifications.notify(state, step, case, "facts_answered", topic=row.id, fact=row.view)
    return row.view
