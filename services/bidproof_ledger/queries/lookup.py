"""Which tasks a principal may read. An arbiter sees those that were ever disputed."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json

from bidproof.errors import Forbidden, no_such_task
from bidproof.market.dispute_messages import WhoWorkedOn, Workers
from bidproof.protocol.approvals import Approval
from bidproof.protocol.principals import Principal
from bidproof.runtime.definition import Reader, RowReader
from bidproof_ledger.rows.submissions import submission_key
from bidproof_ledger.sql.reads import SQL, columns
from bidproof_ledger.state import LedgerState, meanings


def visible_requester(sender: Principal, wanted: str | None = None) -> str | None:
    """Whose tasks a query covers. None, for an admin, is everyone's."""
    if sender.role == "admin":
        return wanted
    if wanted not in (None, sender.name):
        raise Forbidden(f"only an admin may see the tasks of {wanted}")
    return sender.name


async def heads(reader: RowReader, sender: Principal, names: Sequence[str]) -> dict[str, Any]:
    """The row of each task that exists, by the name that it was asked for under."""
    wanted = [(name, meaning) for name in names for meaning in meanings(sender, name)]
    rows = await reader.fetch(SQL["heads_by_id"], *columns(meaning for _, meaning in wanted))
    by_id = {
        (row["requester"], row["id"]): row
        for row in rows
        if sender.role != "arbiter" or row["was_disputed"] or row["is_shown_for_approval"]
    }
    found: dict[str, Any] = {}
    for name, meaning in wanted:
        if meaning in by_id:
            found.setdefault(name, by_id[meaning])
    return found


async def head(reader: RowReader, sender: Principal, name: str) -> Any:
    if row := (await heads(reader, sender, [name])).get(name):
        return row
    raise no_such_task(name)


async def submission_row(reader: RowReader, meant: list[tuple[str, str]]) -> Any:
    """The first of these that exists, by requester and name. Or None."""
    for requester, name in meant:
        if rows := await reader.fetch(SQL["submissions_by_key"], [submission_key(requester, name)]):
            return rows[0]
    return None


async def who_worked_on(reader: Reader[LedgerState], question: WhoWorkedOn) -> Workers:
    task = await head(reader, reader.state.principals[question.caller], question.task)
    owners = {row["owner"] for row in await reader.fetch(SQL["owners_of_answers"], task["number"])}
    if task["agent"]:
        owners.add(reader.state.principals[task["agent"]].owner)
    return Workers(
        requester=task["requester"],
        task=task["id"],
        owners=sorted(owners),
        submission=task["submission"],
    )


def content(signed_body: bytes) -> dict[str, Any]:
    """The output and files of an answer, without what would name its author."""
    body = from_json(signed_body)
    return {"output": body["output"], "files": body.get("files", {})}


def approval_of(row: Any) -> Approval | None:
    return Approval.from_json(row["approval"]) if row["approval"] else None
