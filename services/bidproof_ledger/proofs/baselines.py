"""Baselines: the log as it stood at each acceptance, and what was accepted between two."""

from typing import Any

from pydantic_core import from_json

from bidproof.errors import NotFound
from bidproof.proofs import messages
from bidproof.runtime.core.step import Request
from bidproof.runtime.definition import RowReader
from bidproof_ledger.proofs.checkpoints import hashes_of
from bidproof_ledger.queries.lookup import head, visible_requester
from bidproof_ledger.rows.tasks import baseline_name
from bidproof_ledger.sql.reads import SQL

_ACCEPTANCES_PER_PAGE = 500


async def baseline(reader: RowReader, request: Request[messages.AskBaseline]) -> messages.Baseline:
    name = request.body.name
    if not name.startswith(prefix := baseline_name("")):
        raise NotFound(f"there is no baseline {name!r}; each is named {prefix}<task id>")
    task = await head(reader, request.sender, name.removeprefix(prefix))
    if not (size := task["baseline_at"]):
        raise NotFound(
            f"there is no baseline {name!r}, as that task is {task['status']}",
            reason="wrong_status",
        )
    ((entry,),) = await reader.fetch(SQL["entry_at"], size - 1)
    (root,) = await hashes_of(reader, [(0, size)])
    return messages.Baseline(name=name, at=from_json(entry)["at"], size=size, root=root)


async def acceptances(
    reader: RowReader, request: Request[messages.ListAcceptances]
) -> messages.AcceptancePage:
    query = request.body
    first = query.start if query.after is None else query.after + 1
    span = (query.start, first, 2**62 if query.end is None else query.end)
    requester = visible_requester(request.sender)
    rows = await reader.fetch(SQL["acceptances"], *span, requester, _ACCEPTANCES_PER_PAGE)
    return messages.AcceptancePage(acceptances=[_acceptance(row) for row in rows])


def _acceptance(row: Any) -> messages.Acceptance:
    entry = from_json(row["entry"])
    replaces = "corrected" if entry["status"] == "accepted" else "withdrawn"
    return messages.Acceptance(
        index=row["index"],
        at=entry["at"],
        requester=entry["requester"],
        id=entry["task"],
        revision=entry["revision"],
        baseline=baseline_name(entry["task"]),
        change=replaces if row["was_accepted"] else "accepted",
    )
