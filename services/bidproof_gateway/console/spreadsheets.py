"""Turns an uploaded file into tasks, and a batch's tasks back into a file."""

import asyncio
import re
from pathlib import Path
from typing import Any

from bidproof.client import Client
from bidproof.errors import BidproofError, Invalid, TooLarge
from bidproof.limits import MAX_PAGE_ITEMS
from bidproof.sheets.reading import open_rows
from bidproof.sheets.rows import BadLine, Hints
from bidproof.sheets.standing import as_they_stand
from bidproof.sheets.writing import open_results, outcome_of
from bidproof.tasks import Task, Terms
from bidproof.values import canonical, sha256

MAX_ROWS = 100_000
_FLAG = re.compile(r"--(encoding|separator|header-line|sheet)\b")


def read_tasks(
    path: Path, label: str, hints: Hints, terms: dict[str, Any]
) -> tuple[list[Task], list[str]]:
    """One task a row, and what the reader chose. The same file and terms give the same ids."""
    Terms.from_python(terms)
    origin = sha256(canonical(terms) + repr(hints).encode() + path.read_bytes())
    plain = re.sub(r"\W+", "-", label)[:40].strip("-") or "batch"
    submission = f"{plain}-{origin[:8]}"
    tasks: list[Task] = []
    try:
        with open_rows(str(path), hints) as contents:
            for number, (line, row) in enumerate(contents.rows, 1):
                if number > MAX_ROWS:
                    raise TooLarge(f"the limit is {MAX_ROWS:,} rows; `bidproof submit` has none")
                own = {"id": f"{submission}-{number}", "submission": submission, "input": row}
                try:
                    tasks.append(Task.from_python(terms | own))
                except BidproofError as error:
                    raise BadLine(line, error) from None
    except Invalid as error:
        raise Invalid(_for_the_form(str(error))) from None
    if not tasks:
        raise Invalid("there are no rows")
    return tasks, [_for_the_form(note) for note in contents.notes]


async def write_results(client: Client, submission: str, path: Path) -> None:
    """Every task as it stands, in the order in which they were submitted."""
    ids: list[str] = []
    query: dict[str, Any] = {"submission": submission, "requester": client.name}
    while True:
        page = await client.task_page(**query, limit=MAX_PAGE_ITEMS)
        ids += [task.id for task in page.tasks]
        if page.next is None:
            break
        query["before"] = page.next
    results = open_results(str(path))
    write = results.__enter__()
    try:
        async for view in as_they_stand(client, reversed(ids)):
            write({"id": view.id, "status": view.status, "input": view.input} | outcome_of(view))
    finally:  # a table is written out as it closes, which would hold up every other request
        await asyncio.to_thread(results.__exit__, None, None, None)


def _for_the_form(message: str) -> str:
    """The readers name the command's flags, and the form has a field for each."""
    return _FLAG.sub(lambda flag: f"“{flag[1].replace('-', ' ').capitalize()}”", message)
