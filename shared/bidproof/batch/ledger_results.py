"""Writes a submission's results from the ledger alone, when its file is not at hand."""

import asyncio
from contextlib import ExitStack

from bidproof.batch.current_results import as_they_stand
from bidproof.client.client import Client
from bidproof.sheets.results import open_results, outcome_of


async def write_results(client: Client, submission: str, out: str) -> None:
    """Every row as it stands, with its file's separator and order of rows and columns."""
    ids, layout = await client.rows.ids_of(submission), await client.rows.layout(submission)
    with ExitStack() as results:
        write = results.enter_context(open_results(out, layout.separator, layout.columns))
        async for view in as_they_stand(client, iter(ids)):
            write({"id": view.id, "status": view.status, "input": view.input} | outcome_of(view))
        # The file is written out as it closes, which would hold up every other request.
        await asyncio.to_thread(results.pop_all().close)
