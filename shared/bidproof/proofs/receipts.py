"""A receipt: one file that proves who did a task and who checked it, with no server."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from bidproof.errors import BidproofError, Invalid
from bidproof.proofs import merkle
from bidproof.proofs.checkpoints import Checkpoint, VerifierKey, from_base64
from bidproof.proofs.entries import TaskEntry
from bidproof.proofs.join_check import Join, against_lineage
from bidproof.proofs.task_check import Dossier, examine
from bidproof.sheets.json_rows import parse_json


class Included(Dossier):
    """Another task's proof, under the checkpoint of the receipt that holds it."""

    entry: str
    index: int
    proof: list[str]


class Receipt(Dossier):
    """The proof of who did a task and who checked it. It can be checked with no server."""

    format: Literal["bidproof-receipt/1"]
    entry: str = Field(description="The log's entry, byte for byte")
    index: int
    proof: list[str] = Field(description="Of inclusion, in base64")
    checkpoint: str
    # Left out when empty, since earlier releases refuse a field that they do not know.
    lineage: list[Included] = Field(
        default_factory=list,
        exclude_if=lambda lineage: not lineage,
        description="With `for_each`: its need and its children, unless pruned or too large",
    )


@dataclass
class Checked:
    """What `check_receipt` found. It is true if the receipt holds.

    `failures` says what is wrong. `not_recomputed` says what had to be taken on trust, such as a
    person's decision. `receipt` is the parsed receipt, or None if it could not be read.
    """

    failures: list[str] = field(default_factory=list)
    not_recomputed: list[str] = field(default_factory=list)
    receipt: Receipt | None = None

    @property
    def ok(self) -> bool:
        """Whether no check failed."""
        return not self.failures

    def __bool__(self) -> bool:
        return self.ok


def check_receipt(receipt: Receipt | str | bytes, key: str) -> Checked:
    """Check a receipt's hashes and signatures, and count its votes again, with no server.

    `receipt` is a `Receipt` or its JSON. `key` is what `bidproof key` prints. Get it from a source
    that you trust, not with the receipt.

    A bad receipt raises nothing: the result is false, and lists the `failures`. Raises `Invalid`
    only if `key` is malformed.
    """
    verifier = VerifierKey.parse(key)
    checked = Checked()
    try:
        receipt = checked.receipt = receipt if isinstance(receipt, Receipt) else _parse(receipt)
        entry = TaskEntry.from_json(receipt.entry)
    except BidproofError as error:
        return Checked([f"this is not a whole receipt: {error}"])
    checkpoint = None
    try:
        checkpoint = Checkpoint.open(receipt.checkpoint, verifier)
    except BidproofError as error:
        checked.failures.append(str(error))
    failures, checked.not_recomputed = _of_task(receipt, entry, checkpoint, verifier)
    checked.failures += failures
    if checked.ok:
        try:
            _check_lineage(checked, receipt, checkpoint, verifier)
        except BidproofError as error:
            checked.failures.append(f"a part of its lineage is malformed: {error}")
    return checked


def join_of(dossier: Dossier) -> Join | None:
    """What an accepted task with `for_each` says of its children."""
    if dossier.status != "accepted" or dossier.terms.get("for_each") is None:
        return None
    return Join.from_json(dossier.answers[-1].body) if dossier.answers else None


def _of_task(
    task: Receipt | Included, entry: TaskEntry, checkpoint: Checkpoint | None, key: VerifierKey
) -> tuple[list[str], list[str]]:
    unplaced = []
    try:
        leaf, proof = merkle.leaf_hash(task.entry.encode()), list(map(from_base64, task.proof))
        if checkpoint and not merkle.includes(
            checkpoint.root, checkpoint.size, task.index, leaf, proof
        ):
            unplaced.append(f"the proof does not place this entry at {task.index} in the log")
    except BidproofError as error:
        unplaced.append(str(error))
    except ValueError:
        unplaced.append("the inclusion proof is not base64")
    failures, gaps = examine(task, entry, key)
    return unplaced + failures, gaps


def _check_lineage(
    checked: Checked, receipt: Receipt, checkpoint: Checkpoint | None, key: VerifierKey
) -> None:
    if not (join := join_of(receipt)):
        checked.failures += ["it has a lineage, but joins no outputs"] * bool(receipt.lineage)
        return
    by_gap: defaultdict[str, list[str]] = defaultdict(list)
    for task in receipt.lineage:
        failures, gaps = _of_task(task, TaskEntry.from_json(task.entry), checkpoint, key)
        checked.failures += [f"{task.id}: {failure}" for failure in failures]
        gaps += ["it joins the outputs of children, which its own receipt shows"] * bool(
            join_of(task)
        )
        for gap in gaps:
            by_gap[gap].append(task.id)
    for gap, (first, *more) in by_gap.items():
        checked.not_recomputed.append(f"{first}{f' and {len(more):,} more' * bool(more)}: {gap}")
    failures, gaps = against_lineage(receipt, join, receipt.lineage)
    checked.failures += failures
    checked.not_recomputed += gaps


def _parse(content: str | bytes) -> Receipt:
    try:
        text = content if isinstance(content, str) else content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid("it is not UTF-8 text") from None
    # This refuses a key given twice, where a person could read one value and the other be checked.
    parse_json(text)
    return Receipt.from_json(text)
