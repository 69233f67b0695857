"""Whether a task that a row has had still stands for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from bidproof.batch.offers import Offers
from bidproof.protocol.batch_rows import LOCAL_POOL, Digests, RowTask
from bidproof.protocol.tasks import DECIDED, SETTLED, UNCHECKED

PRUNED = "their results were pruned"
FRESH = "--fresh was given"
_NEW_KNOWN_ANSWER = "their known answer has changed"


@dataclass(frozen=True)
class Wanted:
    """The task that a row would get now."""

    capability: str
    pool: str | None
    digests: Digests
    expected: Any
    # False if the file has no place for known answers, so that earlier ones still hold.
    states_expected: bool
    fresh: str | None
    keeps_decisions: bool
    reference: str | None = None
    approval: str | None = None
    # The tasks whose decided output meets the schema, where that has changed since.
    fitting_decisions: frozenset[str] = frozenset()
    # The tasks whose decided output differs from a known answer that was given since.
    overruled_decisions: frozenset[str] = frozenset()


class Choice(NamedTuple):
    """The task that stands, with no reason. Or else the one to replace, if any, and why."""

    task: RowTask | None
    reason: str | None = None


def choose(wanted: Wanted, earlier: Sequence[RowTask], offers: Offers) -> Choice:
    """`earlier` are the row's tasks with the same input, newest first."""
    holds = wanted.expected if wanted.states_expected else remembered_answer(earlier)
    reasons = [
        _NEW_KNOWN_ANSWER
        if task.basis == "known" and not task.pruned and task.expected != holds
        else _why_not(wanted, task, offers)
        for task in earlier
    ]
    for task, reason in zip(earlier, reasons, strict=True):
        if reason is None:
            return Choice(task)
        if task.basis in DECIDED:
            break  # what it overruled does not come back
    return Choice(earlier[0], reasons[0]) if earlier else Choice(None)


def remembered_answer(earlier: Sequence[RowTask]) -> Any:
    """The known answer of a row whose file has none. One that no check ever met may be a slip."""
    kept = (task.expected for task in earlier if task.basis != "known")
    return next((expected for expected in kept if expected is not None), None)


def unmet_approval(tasks: Sequence[RowTask]) -> str | None:
    """The question that a row keeps until it is approved. Leaving it out undoes no refusal."""
    return None if tasks[0].is_approved else tasks[0].approval


def _why_not(wanted: Wanted, task: RowTask, offers: Offers) -> str | None:
    if task.digests.work != wanted.digests.work:
        return "what they ask, or a row that they need, has changed"
    if wanted.approval not in (None, task.approval):
        return "they need approval now, or its question has changed"
    if task.pruned:
        return PRUNED
    if task.basis in DECIDED and task.status == "accepted":
        if not wanted.keeps_decisions:
            return "--forget-decisions was given"
        if task.id in wanted.overruled_decisions:
            return _NEW_KNOWN_ANSWER
        if task.digests.schema == wanted.digests.schema or task.id in wanted.fitting_decisions:
            return None
    if wanted.fresh and wanted.fresh != (task.reuse and task.reuse.fresh):
        return FRESH
    if task.digests.schema != wanted.digests.schema:
        return "the output schema has changed"
    for answerer in task.answerers:
        if answerer.agent == wanted.reference:
            return f"{answerer.agent} had worked on them, and is now the reference"
        if change := offers.change_of(wanted.capability, answerer, task.pool):
            return change
    if task.digests.policy != wanted.digests.policy:
        return "--verify, or who may answer, has changed"
    # Taking a known answer away casts no doubt on a result that the agents reached without it.
    matters = wanted.expected is not None or (wanted.states_expected and task.status != "accepted")
    if matters and wanted.expected != task.expected:
        return _NEW_KNOWN_ANSWER
    return None if task.status == "accepted" else _why_try_again(wanted, task, offers)


def _why_try_again(wanted: Wanted, task: RowTask, offers: Offers) -> str | None:
    """For a task that has no result, anything that might give it one."""
    if task.was_cut_short:
        return "they were set aside while the file or its agents were different"
    if task.status == "cancelled":
        return None
    could_help = task.status != "disputed" or task.failure_class in UNCHECKED
    if could_help and task.digests.handling != wanted.digests.handling:
        return "they had no result, and --timeout or another term has changed"
    is_local = (task.pool or "").startswith(LOCAL_POOL)
    has_other_agents = is_local and task.pool not in offers.local_pools
    has_other_agents |= offers.are_guests and task.pool != wanted.pool
    if task.status not in SETTLED:
        return "they were unfinished, and the agents have changed" if has_other_agents else None
    on_offer = offers.of(wanted.capability, wanted.pool)
    if lineup := task.reuse and task.reuse.lineup:
        has_other_agents = bool(on_offer) and lineup != offers.lineup(
            wanted.capability, wanted.pool
        )
    unheard = on_offer.keys() - {wanted.reference, *(each.agent for each in task.answerers)}
    if has_other_agents and (unheard or task.status == "failed"):
        return f"they were {task.status}, and the agents have changed"
    return None
