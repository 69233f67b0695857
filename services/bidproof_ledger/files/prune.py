"""Deletes the files that no task names any more."""

import asyncio

from bidproof.protocol.admin import PrunedFiles, PruneFiles
from bidproof.protocol.replies import Done
from bidproof.runtime.config import SERVICES
from bidproof.runtime.core.messages import Flush
from bidproof.runtime.core.step import Request
from bidproof.runtime.definition import Reader
from bidproof_ledger.sql.writes import WRITES
from bidproof_ledger.state import LedgerState


async def prune(reader: Reader[LedgerState], request: Request[PruneFiles]) -> PrunedFiles:
    if not request.body.after:  # so the tasks are done, and the other services have been told
        flush = Flush(before=request.body.before.timestamp())
        await asyncio.gather(*(reader.ask(service, flush, Done) for service in SERVICES))
    ((dropped, last),) = await reader.fetch(
        WRITES["drop_unused_file"], request.body.after, request.body.before
    )
    return PrunedFiles(count=bool(dropped), next=dropped or last)
