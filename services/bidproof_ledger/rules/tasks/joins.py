"""How a task with `for_each` ends, once all of its children have."""

from msgspec.structs import replace
from pydantic_core import from_json, to_json

from bidproof.errors import TooLarge
from bidproof.protocol.for_each import JOINED, JoinedChild
from bidproof.protocol.json_values import checked
from bidproof.protocol.limits import MAX_VALUE_BYTES, MIB
from bidproof.protocol.work import Lineage
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows import Correction
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules import log
from bidproof_ledger.rules.review import rulings
from bidproof_ledger.rules.tasks import answers, outcomes, start
from bidproof_ledger.state import LedgerState


def conclude(
    state: LedgerState, step: Step, parent: TaskRecord, children: list[TaskRecord]
) -> bool:
    """False if it has to wait for another batch."""
    if any(child.number in state.corrections for child in children):
        return False
    parent.cost = sum(child.cost for child in children)
    size = sum(child.output_bytes for child in children)
    if any(child.status != "accepted" for child in children):
        outcomes.fail(state, step, parent, "dependency_failure", _name_failures(children))
    elif size > MAX_VALUE_BYTES:
        fault = (
            f"its children's outputs add up to {size:,} bytes of JSON, and the limit for one "
            f"output is {MAX_VALUE_BYTES // MIB} MiB. Each child keeps its own result"
        )
        outcomes.fail(state, step, parent, "invalid_output", fault)
    elif any((child.number, child.result_hash) not in state.fetched.outputs for child in children):
        return False
    else:
        _accept(state, step, parent, children)
    return True


def on_child_corrected(state: LedgerState, step: Step, parent: TaskRecord) -> bool:
    """Withdraw the list, so that it is joined anew. False if it can only be flagged."""
    if parent.status != "accepted":
        return True  # it takes the children as they are when it ends
    need = state.by_id[parent.requester, parent.terms.needs[0]]
    if parent.pruned or parent.superseded or parent.flagged or need.pruned:
        return False
    if need.status != "accepted" or need.number in state.corrections:
        return False
    if parent.terms.deadline and parent.terms.deadline.timestamp() <= step.now:
        return False
    parent.basis = None
    start.retry(state, step, parent, keeps_approval=True)  # it only joins the same items again
    state.note_due(parent).retries = False
    log.append_task(state, step, "correction", parent, ())
    state.corrections.put(Correction(parent.number, changed=True))
    return True


def _name_failures(children: list[TaskRecord]) -> str:
    failed = [(place, c) for place, c in enumerate(children) if c.status != "accepted"]
    place, first = failed[0]
    ending = "failed" if first.status == "failed" else "was cancelled"
    cause = f" ({first.error.failure_class}): {first.error.message}" if first.error else ""
    return (
        f"no result for {len(failed):,} of its {len(children):,} children: that of item {place}, "
        f"{first.id!r}, {ending}{cause}"
    )


def _accept(state: LedgerState, step: Step, parent: TaskRecord, children: list[TaskRecord]) -> None:
    output = [state.fetched.outputs[child.number, child.result_hash] for child in children]
    try:
        size = len(checked(output, "the list of its children's outputs"))
    except TooLarge as error:
        outcomes.fail(state, step, parent, "invalid_output", str(error))
        return
    need = state.by_id[parent.requester, parent.terms.needs[0]]
    lineage = {
        "needs": [Lineage(id=need.id, result_hash=need.result_hash or "")],
        "need_revision": need.revision,
        "children": [_joined(state, child).model_dump(exclude_defaults=True) for child in children],
    }
    answer = rulings.typed(state, parent, parent.requester, output)
    body = to_json(from_json(answer.body) | lineage).decode()
    answer = replace(answer, body=body, output_bytes=size)
    answers.store(state, parent, answer)
    answers.adopt(parent, answer)
    parent.agent = parent.owner = None
    is_checked = all(child.basis != "unverified" for child in children)
    parent.basis = JOINED if is_checked else "unverified"
    outcomes.accept_unpaid(state, step, parent)


def _joined(state: LedgerState, child: TaskRecord) -> JoinedChild:
    return JoinedChild(
        id=child.id,
        revision=child.revision,
        basis=child.basis or "",
        result_hash=child.result_hash or "",
        files=state.fetched.output_files[child.number],
    )
