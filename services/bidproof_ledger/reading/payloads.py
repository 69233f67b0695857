"""The parts of a task that travel by reference, for the agent that holds it and nobody else."""

from pydantic_core import from_json

from bidproof.errors import Forbidden, Unavailable
from bidproof.limits import MIB
from bidproof.runtime.definition import Reader
from bidproof.runtime.internal import Held, WhatIsHeld
from bidproof.runtime.rules import Request
from bidproof.work import Fetch, Fetched, Need
from bidproof_ledger.rules.book import Book
from bidproof_ledger.store import SQL

_NEEDS_PAGE_BYTES = 2 * MIB


async def fetch(reader: Reader[Book], request: Request[Fetch]) -> Fetched:
    wanted = request.body
    number = await held_task(reader, request.sender.name, wanted.work)
    if wanted.part == "input":
        (row,) = await reader.fetch(SQL["inputs"], [number])
        return Fetched(input=from_json(row["input_json"]))
    rows = await reader.fetch(SQL["needed_results"], number, wanted.offset, _NEEDS_PAGE_BYTES)
    return Fetched(needs=[Need(**row, output=from_json(row["body"])["output"]) for row in rows])


async def held_task(reader: Reader[Book], agent: str, work: str) -> int:
    silent: Unavailable | None = None
    for service in ("verifier", "auctioneer"):
        try:
            held = await reader.ask(service, WhatIsHeld(agent=agent, work=work), Held)
        except Unavailable as error:
            silent = error
            continue
        if held.number is not None:
            return held.number
    raise silent or Forbidden(f"{agent} does not hold {work}, so it may fetch nothing of it")
