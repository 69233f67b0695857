"""Tells an owner of each accepted result, and keeps the notice until it has been fetched."""

from typing import Any

from bidproof.protocol.requests import FetchNotices, NoticePage
from bidproof.protocol.views import Notice
from bidproof.runtime.core.codec import to_json
from bidproof.runtime.core.step import Request, Step
from bidproof_ledger.rows import KeptNotice
from bidproof_ledger.rows.tasks import TaskRecord, baseline_name
from bidproof_ledger.state import LedgerState

NOTICES_PER_PAGE = 200


def notify_owner(state: LedgerState, step: Step, task: TaskRecord) -> None:
    assert task.agent and task.owner and task.baseline_at
    terms = task.terms
    parent = state.by_id.get((task.requester, terms.parent)) if terms.parent else None
    objective = (parent and parent.terms.objective) or terms.objective
    kept = KeptNotice(
        task.baseline_at,
        task.owner,
        step.at,
        task.agent,
        task.requester,
        task.id,
        terms.parent,
        objective,
    )
    step.tell(task.agent, "notice", to_json(_shown(state.notices.put(kept))))


def on_fetch(state: LedgerState, step: Step, request: Request[FetchNotices]) -> NoticePage:
    """A notice is dropped only once its reader says it came, so a lost reply loses none."""
    owner = request.sender.owner
    for number in request.body.received:
        if (kept := state.notices.get(number)) and kept.owner == owner:
            state.notices.drop(number)
    left = [kept for _, kept in sorted(state.notices.items()) if kept.owner == owner]
    return NoticePage(notices=[Notice(**_shown(kept)) for kept in left[:NOTICES_PER_PAGE]])


def _shown(kept: KeptNotice) -> dict[str, Any]:
    """The fields of a `Notice`."""
    return {
        "number": kept.number,
        "at": kept.at,
        "agent": kept.agent,
        "requester": kept.requester,
        "task": kept.task,
        "parent": kept.parent,
        "objective": kept.objective,
        "baseline": baseline_name(kept.task),
    }
