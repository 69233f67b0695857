"""When a task is pruned, its disputes keep only who decided what, and when."""

from typing import TypeVar

from bidproof.decisions.views import Asked, Decision
from bidproof.models import Message
from bidproof.runtime.disputes import Erased
from bidproof.runtime.rules import Step
from bidproof_decisions.rules.defining import DISPUTE_PREFIX
from bidproof_decisions.rules.docket import Docket
from bidproof_decisions.rules.records import Erasure

M = TypeVar("M", bound=Message)
A = TypeVar("A", bound=Asked)

_PRUNED = "pruned"


def ids_of(erased: Erased) -> list[str]:
    return [f"{DISPUTE_PREFIX}{erased.number}-{n}" for n in range(1, erased.revision + 1)]


def on_erased(docket: Docket, step: Step, erased: Erased) -> None:
    for case in filter(None, map(docket.cases.get, ids_of(erased))):
        case.change(**_without_texts(case.view))
        docket.cases.put(case)
        if Erasure(case.id) not in docket.erasures.added:
            docket.erasures.add(Erasure(case.id))
        for table in (docket.messages, docket.facts, docket.notifications):
            for row in [row for row in table.values() if row.decision == case.id]:
                table.drop(row.id)


def _without_texts(view: Decision) -> dict[str, object]:
    assert view.dispute
    results = [
        _changed(result, output=None, files={}, evidence=[]) for result in view.dispute.results
    ]
    response, review, completion = view.response, view.review, view.completion
    return dict(_without_wording(view)) | {
        "dispute": _changed(view.dispute, input=None, results=results),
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
