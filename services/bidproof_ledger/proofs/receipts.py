"""Checkpoints, receipts and baselines. Only what is committed is ever signed."""

from bidproof.errors import Conflict, NotFound
from bidproof.proofs import merkle, messages
from bidproof.proofs.receipts import Receipt
from bidproof.runtime.core.step import Request
from bidproof.runtime.definition import RowReader
from bidproof_ledger.proofs.checkpoints import hashes_of, latest_checkpoint
from bidproof_ledger.proofs.entry_rows import entry_rows
from bidproof_ledger.proofs.lineage import lineage_of
from bidproof_ledger.queries.lookup import head
from bidproof_ledger.sql.reads import SQL


async def receipt(reader: RowReader, request: Request[messages.AskReceipt]) -> Receipt:
    wanted = request.body
    task = await head(reader, request.sender, wanted.id)
    revision = wanted.revision or task["revision"]
    if revision <= task["pruned_revision"]:
        raise NotFound(
            f"{wanted.id!r} was pruned. Receipts that were made before still check", reason="pruned"
        )
    rows = await reader.fetch(SQL["entry_of_revision"], task["number"], revision)
    if not rows and revision == task["revision"]:
        raise Conflict(
            f"{wanted.id!r} is {task['status']}; a task has a receipt once it is final",
            reason="wrong_status",
        )
    if not rows:
        raise NotFound(f"revision {revision} of {wanted.id!r} has no outcome in the log")
    index = rows[0]["index"]
    if not (dossier := (await entry_rows(reader, rows)).get(index)):
        raise NotFound(
            f"the rows behind entry {index} are damaged; run `bidproof audit`", reason="damaged"
        )
    size, note = await latest_checkpoint(reader)
    return Receipt(
        **vars(dossier),
        format="bidproof-receipt/1",
        entry=rows[0]["entry"],
        index=index,
        proof=await hashes_of(reader, merkle.inclusion_spans(index, size)),
        checkpoint=note,
        lineage=await lineage_of(reader, dossier, index, size),
    )
