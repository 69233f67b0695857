"""When a task is pruned, its disputes and approvals keep only who decided what, and when."""

from typing import TypeVar

from bidproof.decisions.views import Asked, Decision
from bidproof.market.dispute_messages import Erased
from bidproof.protocol.approvals import ID_PREFIX
from bidproof.protocol.base import Message
from bidproof.runtime.core.step import Step
from bidproof_decisions.rows import Erasure
from bidproof_decisions.rules.definitions import DISPUTE_PREFIX
from bidproof_decisions.state import DecisionsState

M = TypeVar("M", bound=Message)
A = TypeVar("A", bound=Asked)

_PRUNED = "pruned"


def ids_of(erased: Erased) -> list[str]:
    revisions = range(1, erased.revision + 1)
    return [f"{kind}{erased.number}-{n}" for kind in (DISPUTE_PREFIX, ID_PREFIX) for n in revisions]


def on_erased(state: DecisionsState, step: Step, erased: Erased) -> None:
    for case in filter(None, map(state.cases.get, ids_of(erased))):
        case.change(**_without_texts(case.view))
        state.cases.put(case)
        if Erasure(case.id) not in state.erasures.added:
            state.erasures.add(Erasure(case.id))
        for table in (state.messages, state.facts, state.notifications):
            for row in [row for row in table.values() if row.decision == case.id]:
                table.drop(row.id)


def _without_texts(view: Decision) -> dict[str, object]:
    given = view.dispute.results if view.dispute else []
    results = [_changed(result, output=None, files={}, evidence=[]) for result in given]
    response, review, completion = view.response, view.review, view.completion
    return dict(_without_wording(view)) | {
        "dispute": view.dispute
        and _changed(view.dispute, input=None, results=results, fields=[], draft=None),
        "approval": view.approval and _changed(view.approval, input=None, files={}),
        "response": response
        and _changed(response, text="", output=None, asked=_without_wording(response.asked)),
        "review": review and _changed(review, reason=_PRUNED, impact="", execution_plan=""),
        "completion": completion
        and _changed(completion, conclusion=_PRUNED, handoff="", evidence=[]),
        "archive": view.archive and _changed(view.archive, evidence=[]),
    }


def _without_wording(asked: A) -> A:
    options = [_changed(option, description=_PRUNED) for option in asked.options]
    return _changed(asked, title=asked.task_id, question=_PRUNED, summary=_PRUNED, options=options)


def _changed(view: M, **fields: object) -> M:
    return view.model_copy(update=fields)
