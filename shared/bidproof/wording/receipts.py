"""What the check of a receipt has shown, and what it has not."""

from collections.abc import Iterator

from bidproof.common.text import counted
from bidproof.proofs.receipts import Checked, Receipt, join_of

_SHOWN_LINEAGE = 20


def verdict(checked: Checked) -> str:
    """A receipt can be authentic and still show no vote that bears its result out."""
    if not checked.ok:
        return "failed"
    return "authentic, not recomputed" if checked.not_recomputed else "verified"


def findings(checked: Checked) -> Iterator[str]:
    if checked.ok and checked.receipt:
        yield from _proven(checked.receipt)
    yield from (f"FAILED: {failure}" for failure in checked.failures)
    yield from (f"Not recomputed: {gap}" for gap in checked.not_recomputed)


def _proven(receipt: Receipt) -> Iterator[str]:
    basis = f" ({receipt.basis})" if receipt.basis else ""
    yield (
        f"OK: {receipt.requester}/{receipt.id}, revision {receipt.revision}, is "
        f"{receipt.status}{basis} in entry {receipt.index} of the log."
    )
    if approval := receipt.approval:
        yield f"  {receipt.terms.get('approval')!r}: {approval.words} ({approval.decision})"
    if join := join_of(receipt):
        items = counted(len(join.children), "item")
        yield f"  its output joins those of its children, for {items} of {join.needs[0].id}"
        for task in receipt.lineage[:_SHOWN_LINEAGE]:
            agents = ", ".join(dict.fromkeys(answer.agent for answer in task.answers))
            yield f"  {task.id} is accepted ({task.basis}) in entry {task.index}, from {agents}"
        if more := len(receipt.lineage[_SHOWN_LINEAGE:]):
            yield f"  and {more:,} more, each of which was checked"
        return
    for answer in receipt.answers:
        yield f"  {answer.kind} by {answer.agent}, owner {answer.owner}"
