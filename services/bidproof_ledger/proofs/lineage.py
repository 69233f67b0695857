"""The proofs of the need and the children that a task with `for_each` rests on."""

from bidproof.proofs import merkle
from bidproof.proofs.receipts import Included, join_of
from bidproof.proofs.task_check import Dossier
from bidproof.protocol.limits import MAX_LINEAGE_BYTES
from bidproof.runtime.definition import RowReader
from bidproof_ledger.proofs.checkpoints import hashes_of
from bidproof_ledger.proofs.entry_rows import entry_rows
from bidproof_ledger.sql.reads import SQL, columns


async def lineage_of(
    reader: RowReader, dossier: Dossier, index: int, log_size: int
) -> list[Included]:
    """Each as it stood before the entry at `index`. Leaves out what is pruned, or does not fit."""
    if not (join := join_of(dossier)):
        return []
    wanted = columns((id, revision) for id, revision, _ in join.sources)
    rows, room = [], MAX_LINEAGE_BYTES
    for row in await reader.fetch(SQL["entries_of_sources"], dossier.requester, *wanted, index):
        if row["bytes"] <= room:
            rows.append(row)
            room -= row["bytes"]
    dossiers = await entry_rows(reader, rows)
    rows = [row for row in rows if row["index"] in dossiers]
    spans = [merkle.inclusion_spans(row["index"], log_size) for row in rows]
    # Neighbours in the log share most of their proofs.
    distinct = list({span for own in spans for span in own})
    hashes = dict(zip(distinct, await hashes_of(reader, distinct), strict=True))
    return [
        Included(
            **vars(dossiers[row["index"]]),
            entry=row["entry"],
            index=row["index"],
            proof=[hashes[span] for span in own],
        )
        for row, own in zip(rows, spans, strict=True)
    ]
