"""Tells a batch which tasks its rows have had, and keeps the list of those that stand now."""

from functools import lru_cache
from typing import Any

from pydantic_core import from_json, to_json

from bidproof.errors import NotFound, TooLarge
from bidproof.protocol import batch_rows
from bidproof.protocol.approvals import APPROVED
from bidproof.protocol.batch_rows import Digests, RowList, RowTask, RowTasks
from bidproof.protocol.replies import Done
from bidproof.runtime.core.step import Request
from bidproof.runtime.definition import Reader, RowReader
from bidproof_ledger.queries.lookup import approval_of, submission_row
from bidproof_ledger.rows.submissions import submission_key
from bidproof_ledger.rows.tasks import parse_terms
from bidproof_ledger.sql.reads import SQL
from bidproof_ledger.sql.writes import WRITES
from bidproof_ledger.state import LedgerState, meanings

# A person's decision is never replaced, so it is among the latest.
_TASKS_PER_ROW = 8
# What even an empty page takes.
_PAGE_BYTES = 512


async def find(reader: RowReader, request: Request[batch_rows.FindRowTasks]) -> RowTasks:
    requester, rows, contents = request.sender.name, request.body.rows, request.body.contents
    prefixes = list(map(batch_rows.later_id_prefix, rows))
    found = await reader.fetch(
        SQL["tasks_of_rows"],
        requester,
        rows,
        prefixes,
        _TASKS_PER_ROW,
        list(map(contents.get, rows)),
    )
    tasks: dict[str, list[RowTask]] = {}
    for record in found:
        task = _row_task(record)
        if not task.reuse or (task.reuse.row or task.id) == record["name"]:
            tasks.setdefault(record["name"], []).append(task)
    has_older = bool(await reader.fetch(SQL["has_older_rows"], requester))
    return RowTasks(tasks=tasks, has_older=has_older)


async def read_list(reader: RowReader, request: Request[batch_rows.AskRows]) -> RowList:
    row = await submission_row(reader, meanings(request.sender, request.body.submission))
    pages = row and await reader.fetch(SQL["row_list"], row["key"], request.body.page)
    if not pages:
        return RowList(ids=[])
    return RowList(ids=pages[0]["ids"], layout=from_json(pages[0]["layout"]))


async def keep_list(reader: Reader[LedgerState], request: Request[batch_rows.ListRows]) -> Done:
    page = request.body
    key = submission_key(request.sender.name, page.submission)
    if not await reader.fetch(SQL["submissions_by_key"], [key]):
        raise NotFound(f"there is no submission {page.submission!r}")
    layout = page.layout.model_dump_json()
    requester, limit = request.sender.name, reader.state.tuning.max_stored_bytes
    size = _PAGE_BYTES + len(to_json(page.ids)) + len(layout.encode())
    ((others,),) = await reader.fetch(SQL["bytes_beside_row_list"], requester, key, page.page)
    if others + size > limit:
        raise TooLarge(
            f"{requester} would pass its limit of {limit:,} bytes of files and row lists; "
            "an admin can prune old tasks, or raise BIDPROOF_MAX_STORED_BYTES",
            reason="quota",
        )
    await reader.fetch(WRITES["keep_row_list"], key, page.page, page.ids, layout, size)
    return Done()


def _row_task(record: Any) -> RowTask:
    terms = parse_terms(record["terms_json"])
    approval = approval_of(record)
    plain = ("id", "status", "basis", "pruned", "superseded", "submission", "input_hash")
    return RowTask(
        **{name: record[name] for name in plain},
        failure_class=record["error"] and from_json(record["error"])["failure_class"],
        digests=_digests(record["terms_json"]),
        pool=terms.pool,
        expected=terms.expected,
        reuse=terms.reuse,
        approval=terms.approval,
        is_approved=approval is not None and approval.status == APPROVED,
        answerers=from_json(record["answerers"] or "[]"),
    )


@lru_cache(maxsize=256)
def _digests(terms_json: str) -> Digests:
    return Digests.of(parse_terms(terms_json))
