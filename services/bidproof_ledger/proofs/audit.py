"""Hands an auditor the log and the rows behind it, to be checked on the auditor's side."""

from itertools import accumulate
from typing import Any

from pydantic_core import from_json

from bidproof.proofs import messages
from bidproof.protocol.limits import MIB
from bidproof.runtime.core.step import Request
from bidproof.runtime.definition import RowReader
from bidproof_ledger.proofs.entry_rows import entry_rows
from bidproof_ledger.questions import Signed, SignHead
from bidproof_ledger.sql.reads import SQL

_ENTRIES_PER_PAGE = 500
_PAGE_BYTES = 2 * MIB
_TASKS_PER_PAGE = 100_000


async def entries(reader: RowReader, request: Request[messages.AskEntries]) -> messages.EntryPage:
    rows = await reader.fetch(
        SQL["entries"], request.body.start, request.body.end, _ENTRIES_PER_PAGE
    )
    before = accumulate((row["bytes"] or 0 for row in rows), initial=0)
    rows = [row for row, size in zip(rows, before, strict=False) if size < _PAGE_BYTES]
    found = await entry_rows(reader, rows)
    return messages.EntryPage(
        entries=[
            messages.StoredEntry(
                index=row["index"],
                entry=row["entry"],
                nodes=row["nodes"].hex(),
                dossier=found.get(row["index"]) if row["pruned"] is False else None,
                pruned=bool(row["pruned"]),
                standing=_standing(row),
                checkpoint=row["checkpoint"],
            )
            for row in rows
        ]
    )


async def books(reader: RowReader, request: Request[messages.AskBooks]) -> messages.Books:
    after = request.body.after
    signed = await reader.ask_active(SignHead(with_principals=True), Signed)
    found = await reader.fetch(SQL["unlogged"], after, until := after + _TASKS_PER_PAGE)
    if not after:
        found += await reader.fetch(SQL["unbalanced"])
        found += await reader.fetch(SQL["unlogged_certification"])
    return messages.Books(
        checkpoint=signed.note,
        principals=signed.principals,
        discrepancies=[row[0] for row in found],
        next=until if await reader.fetch(SQL["task_after"], until) else None,
    )


def _standing(row: Any) -> messages.Standing | None:
    if not row["is_latest"] or row["status"] is None or row["salt"] is None:
        return None
    return messages.Standing(**dict(row) | {"earned": from_json(row["earned"] or "{}")})
