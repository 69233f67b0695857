"""The parts of a task that travel by reference, for the agent that holds it and nobody else."""

from pydantic_core import from_json

from bidproof.errors import Forbidden
from bidproof.protocol.limits import MIB
from bidproof.protocol.work import Fetch, Fetched, Need
from bidproof.runtime.core.step import Request
from bidproof.runtime.definition import RowReader
from bidproof_ledger.files.download import chunk_among
from bidproof_ledger.files.lease_lookup import held_task
from bidproof_ledger.queries.lookup import content
from bidproof_ledger.sql.reads import SQL
from bidproof_ledger.sql.writes import WRITES

_NEEDS_PAGE_BYTES = 2 * MIB


async def fetch(reader: RowReader, request: Request[Fetch]) -> Fetched:
    wanted = request.body
    number, reviewing = await held_task(reader, request.sender.name, wanted.work)
    match wanted.part:
        case "input":
            (row,) = await reader.fetch(SQL["inputs"], [number])
            return Fetched(input=from_json(row["input_json"]))
        case "needs":
            await reader.fetch(WRITES["expose_needs"], number, request.sender.owner)
            rows = await reader.fetch(
                SQL["needed_results"], number, wanted.offset, _NEEDS_PAGE_BYTES
            )
            return Fetched(needs=[Need(**row, **content(row["body"])) for row in rows])
        case "file":
            ((terms,),) = await reader.fetch(SQL["terms_of"], number)
            answers = await reader.fetch(SQL["files_of_work"], number, reviewing)
            data = await chunk_among(reader, terms, answers, wanted.sha256, wanted.offset)
            return Fetched(data=data)
        case "result":
            rows = await reader.fetch(SQL["result_of"], number) if reviewing else []
            if not rows:
                raise Forbidden("only a reviewer may see the result")
            return Fetched(**content(rows[0]["body"]))
