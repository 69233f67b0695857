"""A task with `for_each` stays blocked, in no lane, while its children do its work.

Whatever could change matters only marks it as due. `tend` then looks at the list and the children
as they are, and does what is lacking. So it can stop at any point, and go on in a later batch.
"""

from pydantic_core import to_json

from bidproof.errors import BidproofError
from bidproof.protocol.for_each import OWN_TERMS, Item
from bidproof.protocol.limits import MIB
from bidproof.protocol.tasks import FINAL, Task
from bidproof.protocol.views import TaskError
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows import ChildRow, Wait
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules import traces
from bidproof_ledger.rules.tasks import dependencies, joins, outcomes, start, submit
from bidproof_ledger.rules.tasks.lifecycle import record, set_superseded
from bidproof_ledger.state import Family, LedgerState

# Each child has a copy of its parent's terms, and those may be large.
_TERMS_BYTES_PER_BATCH = 4 * MIB
_ITEM_GONE = TaskError(failure_class="dependency_failure", message="its item has left the list")


def tend(state: LedgerState, step: Step) -> None:
    terms_bytes = 0
    for family in state.fetched.families:
        if terms_bytes >= _TERMS_BYTES_PER_BATCH:
            return
        parent, before = state.tasks[family.number], len(state.specs.added)
        if _tend(state, step, parent, family):
            state.parents_due.drop(parent.number)
        terms_bytes += (len(state.specs.added) - before) * len(parent.terms_json)


def _tend(state: LedgerState, step: Step, parent: TaskRecord, family: Family) -> bool:
    """Whether nothing is left to do until it is due again."""
    if not parent.awaits_children:
        _follow(state, step, parent, family)
        return True
    if dependencies.is_about_to_be_cancelled(state, parent):
        return True
    need = state.by_id[parent.requester, parent.terms.needs[0]]
    if need.number in state.corrections:
        return False  # which may yet start it anew
    if need.status != "accepted" or need.pruned:
        fault = f"it needs {need.id!r}, which has no result any more"
        outcomes.fail(state, step, parent, "dependency_failure", fault)
    elif family.source != need.result_hash:
        pass  # its list is read with the next batch
    elif family.fault:
        fault = f"for_each cannot use the output of {need.id!r}: {family.fault}"
        outcomes.fail(state, step, parent, "dependency_failure", fault)
    elif (children := _complete(state, step, parent, family)) is not None:
        return _await(state, parent, children) or joins.conclude(state, step, parent, children)
    return False


def _follow(state: LedgerState, step: Step, parent: TaskRecord, family: Family) -> None:
    """Children end with their parent, and count in their submission as long as it does."""
    ending = {"cancelled": "was cancelled", "failed": "has failed"}.get(parent.status)
    ending = ending or ("needs a new approval" if parent.lacks_approval else None)
    why = TaskError(failure_class="dependency_failure", message=f"its parent {ending}")
    for child in map(state.tasks.__getitem__, family.places):
        if ending:
            outcomes.cancel(state, step, child, why)
        if child.superseded != parent.superseded:
            set_superseded(state, child, parent.superseded)


def _complete(
    state: LedgerState, step: Step, parent: TaskRecord, family: Family
) -> list[TaskRecord] | None:
    """Give each item a child, and return those. None if that is not done yet, or has failed."""
    requester = parent.requester
    ids = [item.child_id(parent.id) for item in family.items]
    known = {id: child for id in ids if (child := state.by_id.get((requester, id)))}
    lacking = [(id, i) for id, i in zip(ids, family.items, strict=True) if _lacks(known.get(id))]
    if any(id in known for id, _ in lacking) and any(r.erases for r in state.rewrites.added):
        return None  # a task is rewritten at most once in a batch
    try:
        size = sum(len(to_json(item.value)) for _, item in lacking)
        submit.check_limits(state, requester, len(lacking), size)
    except BidproofError as error:
        outcomes.fail(state, step, parent, "policy_rejection", f"for its children, {error}")
        return None
    for number in family.places.keys() - {child.number for child in known.values()}:
        outcomes.cancel(state, step, state.tasks[number], _ITEM_GONE)
        set_superseded(state, state.tasks[number], True)
        state.children.erase(number)
    room = _TERMS_BYTES_PER_BATCH // len(parent.terms_json) + 1
    for id, item in lacking[:room]:
        add = submit.add_again if id in known else submit.add
        add(state, step, requester, _child(parent, item), traces.of_child(step, parent))
    children = []
    for place, id in enumerate(ids):
        if child := state.by_id.get((requester, id)):
            children.append(child)
            if family.places.get(child.number) != place:
                state.children.put(ChildRow(child.number, parent.number, place))
    parent.child_count = len(ids)
    state.changed(parent)
    if len(lacking) > room:
        return None
    _set_going(state, step, parent, children)
    return children


def _lacks(child: TaskRecord | None) -> bool:
    return child is None or child.pruned


def _child(parent: TaskRecord, item: Item) -> Task:
    """It is not checked again: the terms were when they came, and the item as part of an output."""
    reuse = parent.terms.reuse
    if reuse:
        names = {"row": reuse.row, "replaces": reuse.replaces}
        reuse = reuse.model_copy(update={k: id and item.child_id(id) for k, id in names.items()})
    terms = {name: value for name, value in parent.terms if name not in OWN_TERMS}
    terms |= {"parent": parent.id, "reuse": reuse}
    return Task.model_construct(**terms, id=item.child_id(parent.id), input=item.value)


def _set_going(
    state: LedgerState, step: Step, parent: TaskRecord, children: list[TaskRecord]
) -> None:
    """A new revision tries the children that have no result once more, and only those."""
    due = state.parents_due[parent.number]
    for child in children:
        if due.retries and child.status in ("failed", "cancelled"):
            start.retry(state, step, child)
        elif child.superseded:
            set_superseded(state, child, False)
    if due.retries:
        record(state, step, parent, "split", children=len(children))
        state.parents_due.put(due).retries = False


def _await(state: LedgerState, parent: TaskRecord, children: list[TaskRecord]) -> bool:
    """Whether there is any child to wait for."""
    unfinished = [child for child in children if child.status not in FINAL]
    for child in unfinished:
        key = f"{child.number}/{parent.number}"
        state.waits.put(Wait(key, child.number, parent.number, parent.revision))
        child.has_dependants = True
        state.changed(child)
    parent.open_children = len(unfinished)
    return bool(unfinished)
