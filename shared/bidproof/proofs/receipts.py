"""A receipt: one file that proves who did a task and who checked it, with no server."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from bidproof.errors import BidproofError, Invalid
from bidproof.proofs import merkle
from bidproof.proofs.checkpoints import Checkpoint, VerifierKey, from_base64
from bidproof.proofs.entries import TaskEntry
from bidproof.proofs.task_check import Dossier, examine
from bidproof.sheets.json_rows import parse_json


class Receipt(Dossier):
    """The proof of who did a task and who checked it. It can be checked with no server."""

    format: Literal["bidproof-receipt/1"]
    entry: str = Field(description="The log's entry, byte for byte")
    index: int
    proof: list[str] = Field(description="Of inclusion, in base64")
    checkpoint: str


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
    try:
        checkpoint = Checkpoint.open(receipt.checkpoint, verifier)
        leaf, proof = (
            merkle.leaf_hash(receipt.entry.encode()),
            list(map(from_base64, receipt.proof)),
        )
        if not merkle.includes(checkpoint.root, checkpoint.size, receipt.index, leaf, proof):
            checked.failures.append(
                f"the proof does not place this entry at {receipt.index} in the log"
            )
    except BidproofError as error:
        checked.failures.append(str(error))
    except ValueError:
        checked.failures.append("the inclusion proof is not base64")
    failures, checked.not_recomputed = examine(receipt, entry, verifier)
    checked.failures += failures
    return checked


def _parse(content: str | bytes) -> Receipt:
    try:
        text = content if isinstance(content, str) else content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid("it is not UTF-8 text") from None
    # This refuses a key given twice, where a person could read one value and the other be checked.
    parse_json(text)
    return Receipt.from_json(text)
