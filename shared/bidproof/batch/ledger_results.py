"""Writes a submission's results from the ledger alone, when its file is not at hand."""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import chain
from typing import Any

from bidproof.batch.current_results import as_they_stand
from bidproof.client.client import Client
from bidproof.protocol.limits import MAX_PAGE_ITEMS
from bidproof.protocol.pointers import EVERY_ITEM, part_at
from bidproof.protocol.tasks import Terms
from bidproof.sheets.results import is_table, open_results, outcome_of


async def write_results(client: Client, submission: str, out: str) -> None:
    """Every row as it stands, with its file's separator and order of rows and columns."""
    ids, layout = await client.rows.ids_of(submission), await client.rows.layout(submission)
    with ExitStack() as results:
        write = results.enter_context(open_results(out, layout.separator, layout.columns))
        column = layout.known_column if is_table(out) else None
        known = await _known_cells(client, submission, ids) if column else {}
        async for view in as_they_stand(client, iter(ids)):
            input = view.input
            if column and isinstance(input, dict):
                input = input | {column: known.get(view.id)}
            write({"id": view.id, "status": view.status, "input": input} | outcome_of(view))
        # The file is written out as it closes, which would hold up every other request.
        await asyncio.to_thread(results.pop_all().close)


async def _known_cells(client: Client, submission: str, ids: Sequence[str]) -> dict[str, Any]:
    """By task. A view never shows a known answer, so each is looked up under its row's name."""
    cells = {}
    for start in range(0, len(ids), MAX_PAGE_ITEMS):
        page = await client.rows.certification(submission).tasks(
            ids[start : start + MAX_PAGE_ITEMS]
        )
        terms = {view.id: Terms.from_python(view.terms) for view in page if view.is_known}
        names = {(each.reuse and each.reuse.row) or id for id, each in terms.items()}
        for task in chain(*(await client.rows.tasks_of(names)).values()):
            if task.id in terms and task.expected is not None:
                only = terms[task.id].verify.compare.only
                pointer = only[0] if len(only) == 1 and EVERY_ITEM not in only[0] else ""
                cells[task.id] = part_at(task.expected, pointer)
    return cells
