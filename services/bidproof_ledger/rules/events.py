"""Numbers a batch's events, stores them by the page, and publishes them with any small results."""

from collections.abc import Collection
from typing import Any

from msgspec import Raw

from bidproof.protocol import subjects
from bidproof.protocol.limits import KIB
from bidproof.protocol.tasks import SETTLED
from bidproof.runtime.core.codec import to_json
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows import EventPage, NewEvent
from bidproof_ledger.rows.tasks import TaskRecord, baseline_name
from bidproof_ledger.state import LedgerState

# Reading one task's history unpacks a page for each of its events.
_PAGE_CHARS = 16 * KIB
_SMALL_INPUT_BYTES = 2 * KIB


def store_and_publish(state: LedgerState, step: Step) -> None:
    if not (events := state.new_events):
        return
    first = state.count("events", len(events)) - len(events) + 1
    page, size, pages = None, 0, []
    for cursor, event in enumerate(events, first):
        requester = event.task.requester
        if page is None or page.requester != requester or size > _PAGE_CHARS:
            page, size = EventPage(cursor, step.at, requester), 0
            pages.append(page)
        detail = event.detail_json.decode()
        line = f"{event.type} {event.status} {event.revision} {event.round} {detail}"
        page.last, size = cursor, size + len(line)
        page.tasks.append(event.task.number)
        page.lines.append(line)
        step.publish(subjects.events_of(requester, event.type), _live(state, step, cursor, event))
    for page in pages:
        state.event_pages.put(page)


def erase_details(state: LedgerState, numbers: Collection[int]) -> None:
    """They may quote a payload. The pages of these tasks must have been read."""
    for event in state.new_events:
        if event.task.number in numbers:
            event.detail_json = b"{}"
    for page in list(state.event_pages.values()):
        for place, number in enumerate(page.tasks):
            if number in numbers:
                state.event_pages.put(page).lines[place] = (
                    page.lines[place].partition("{")[0] + "{}"
                )


def _live(state: LedgerState, step: Step, cursor: int, event: NewEvent) -> bytes:
    """An `Event` or, if it says that its task is settled, an `Ending`."""
    task = event.task
    fields = {
        "cursor": cursor,
        "at": step.at,
        "requester": task.requester,
        "task": task.id,
        "type": event.type,
        "status": event.status,
        "revision": event.revision,
        "round": event.round,
        "detail": Raw(event.detail_json),
    }
    if event.type in SETTLED:
        usage = state.usage_of(task.requester)
        usage.endings += 1
        fields["endings"] = endings = {"own": usage.endings, "all": state.count("endings")}
        if view := _plain_view(task):
            fields["is_told"] = True
            step.tell_packed(task.requester, "results", to_json({"endings": endings, "view": view}))
    return to_json(fields)


def _plain_view(task: TaskRecord) -> dict[str, Any] | None:
    """The `TaskView` of an accepted task, if it is small and needs nothing from Postgres."""
    terms, result, given = task.terms, task.small_result, task.input_json
    if task.status != "accepted" or not (result and result.work == task.work):
        return None
    if not given or len(given) > _SMALL_INPUT_BYTES:
        return None
    compare = terms.verify.compare
    has_more_answers = task.contested or terms.verify.reviews or compare.by_field
    has_relatives = task.has_dependants or terms.for_each is not None
    if has_more_answers or has_relatives or task.pruned or task.error or task.auditing:
        return None
    output = result.output
    is_expected = terms.expected is not None and compare.agree(terms.expected, output)
    is_partly_checked = terms.verify.recomputes and compare.leaves_parts_out
    return {
        "id": task.id,
        "requester": task.requester,
        "capability": task.capability,
        "submission": task.submission,
        "status": task.status,
        "round": task.round,
        "revision": task.revision,
        "agent": task.agent,
        "basis": task.basis,
        "confidence": task.confidence,
        "flagged": task.flagged,
        "cost": task.cost,
        "approval": task.approval,
        "input": Raw(given),
        "files": terms.files,
        "output": output,
        "output_files": result.files,
        "result_hash": task.result_hash,
        "verifiers": sorted(task.verifiers),
        "unverified": compare.unverified(output) if is_partly_checked else (),
        "is_known": task.is_known or is_expected,
        "baseline": baseline_name(task.id),
        "needs": terms.needs,
        "parent": terms.parent,
        "objective": terms.objective,
    }
