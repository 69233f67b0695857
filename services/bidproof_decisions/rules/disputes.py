"""Makes a decision of a disputed task, and tells the ledger what came of it."""

import json
from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict

from bidproof.common.text import gist, printable, shortened
from bidproof.decisions.definition import MAX_OPTIONS
from bidproof.decisions.views import (
    FAIL,
    RETRY,
    CompetingResult,
    Decision,
    Dispute,
    OptionView,
    ResponseView,
)
from bidproof.errors import Conflict
from bidproof.market.dispute_messages import Competitor, Decided, Disputed, Undisputed
from bidproof.protocol.fields import ContestedField
from bidproof.protocol.json_values import storable
from bidproof.protocol.limits import MAX_ID_CHARS
from bidproof.protocol.pointers import parts_at
from bidproof.runtime.core.step import Step
from bidproof_decisions.rows import Case
from bidproof_decisions.rules import consultations, notifications
from bidproof_decisions.rules.definitions import DISPUTE_PREFIX, record_version
from bidproof_decisions.state import DecisionsState

_FIELDS_QUESTION = "What is right for the contested fields?"
_PREVIEW_CHARS = 500
_MOST_EVIDENCE = 10
_WAYS_OUT = [
    OptionView(id=RETRY, label="Retry", description="Run the task again, as a new revision."),
    OptionView(id=FAIL, label="Fail", description="No result is right: the task fails."),
]


def id_of(message: Disputed | Undisputed) -> str:
    return f"{DISPUTE_PREFIX}{message.number}-{message.revision}"


def on_disputed(state: DecisionsState, step: Step, disputed: Disputed) -> None:
    if (id := id_of(disputed)) in state.cases:
        return
    shown = disputed.competitors[: MAX_OPTIONS - len(_WAYS_OUT)]
    results = [_result(place, competitor) for place, competitor in enumerate(shown, 1)]
    view = Decision(
        id=id,
        revision=1,
        status="open",
        title=_title(disputed),
        question=_FIELDS_QUESTION if disputed.fields else "Which result is right?",
        summary=storable(disputed.reason),
        options=[*(_option(result, disputed.fields) for result in results), *_WAYS_OUT],
        requires_authorization=False,
        task_id=disputed.task,
        task=f"{disputed.requester}/{disputed.task}",
        submission=disputed.submission,
        supersedes_id=None,
        created_by=disputed.requester,
        created_at=step.at,
        updated_at=step.at,
        dispute=Dispute(
            task_revision=disputed.revision,
            capability=disputed.capability,
            input=disputed.input,
            input_omitted=disputed.input_omitted,
            results=results,
            leading_option_id=results[0].option_id if results and disputed.has_leader else None,
            confidence=disputed.confidence,
            output_schema=disputed.output_schema,
            compare=disputed.compare,
            fields=disputed.fields,
            draft=disputed.draft,
        ),
    )
    case = Case(id, state.last_case + 1, original="", view=view, task_number=disputed.number)
    case.requester, case.task = disputed.requester, disputed.task
    record_version(state, step, state.add(step, case), disputed.requester, None)


def on_undisputed(state: DecisionsState, step: Step, undisputed: Undisputed) -> None:
    withdraw(state, step, id_of(undisputed))


def withdraw(state: DecisionsState, step: Step, id: str) -> None:
    """It withdraws an accepted decision too: the ledger heard of that one too late."""
    case = state.cases.get(id)
    if case is None or case.is_closed:
        return
    state.update(step, case, status="withdrawn")
    consultations.abandon_all(state, step, case)
    notifications.notify(state, step, case, "withdrawn")


def require_settling(case: Case, response: ResponseView) -> None:
    if case.view.dispute and not (response.option_id or response.has_output):
        raise Conflict("a text alone cannot settle a task; respond with an option or an output")
    if case.view.approval and not response.option_id:
        raise Conflict("a text alone neither approves nor refuses; send the response back")


def settle(step: Step, case: Case) -> None:
    dispute, response, review = case.view.dispute, case.view.response, case.view.review
    if dispute is None:
        return
    assert response and review and case.task_number is not None
    choice: dict[str, Any]
    if response.has_output:
        choice = {"choice": "output", "output": response.output}
    elif response.option_id in (RETRY, FAIL):
        choice = {"choice": response.option_id}
    else:
        result = next(r for r in dispute.results if r.option_id == response.option_id)
        choice = {"choice": "result", "work": result.work}
        if dispute.fields:
            choice = {"choice": "output", "output": result.output}
    decided = Decided(
        number=case.task_number,
        revision=dispute.task_revision,
        decision=case.id,
        by=review.by,
        # Nobody has looked at the fields that were not contested.
        is_known_answer=not (review.in_bulk or dispute.fields),
        **choice,
    )
    step.send("ledger", decided)


def _title(disputed: Disputed) -> str:
    """The id of a row's task is a hash. Its files or its input say which row it is."""
    start = "" if disputed.input in (None, "", {}, []) else gist(disputed.input)
    about = " ".join((", ".join(disputed.file_names) or start).split()) or disputed.task
    return shortened(printable(f"{disputed.capability}: {about}"), MAX_ID_CHARS)


def _result(place: int, competitor: Competitor) -> CompetingResult:
    evidence = list(map(storable, competitor.evidence[:_MOST_EVIDENCE]))
    fields = asdict(competitor) | {"evidence": evidence}
    return CompetingResult(**fields, option_id=f"result-{place}")


def _option(result: CompetingResult, fields: Sequence[ContestedField]) -> OptionView:
    shown = parts_at(result.output, [each.pointer for each in fields]) if fields else result.output
    spelled = json.dumps(shown, ensure_ascii=False)
    whose = f"The {'values' if fields else 'result'} of {', '.join(result.agents)}"
    if result.output_omitted:
        spelled = "(too large to show here; see the task's answers)"
    elif len(spelled) > _PREVIEW_CHARS:
        spelled = spelled[:_PREVIEW_CHARS] + "..."
    return OptionView(
        id=result.option_id,
        label=whose[:MAX_ID_CHARS] if result.agents else "Values of several agents",
        description=storable("\n".join([spelled, *result.evidence])),
    )
