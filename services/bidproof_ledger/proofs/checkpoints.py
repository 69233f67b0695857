"""Signs the head of the log, and proves what lies under it. Only what is committed is signed."""

from collections.abc import Sequence
from typing import Any

from bidproof.errors import NotFound, Unavailable
from bidproof.proofs import merkle, messages
from bidproof.proofs.checkpoints import Checkpoint, VerifierKey, log_name, to_base64
from bidproof.runtime.core.step import Request
from bidproof.runtime.definition import Reader
from bidproof_ledger.proofs import last_checkpoint
from bidproof_ledger.rows import LogHead
from bidproof_ledger.sql.reads import SQL
from bidproof_ledger.sql.writes import WRITES
from bidproof_ledger.state import LedgerState


async def checkpoint(
    reader: Reader[LedgerState], request: Request[messages.AskCheckpoint]
) -> messages.SignedHead:
    size, note = await latest_checkpoint(reader)
    since = request.body.since or 0
    spans = merkle.consistency_spans(since, size) if since <= size else []
    key = VerifierKey.of(log_name(reader.state.deployment), reader.state.log_key)
    return messages.SignedHead(key=str(key), checkpoint=note, proof=await hashes_of(reader, spans))


async def sign(reader: Reader[LedgerState], committed: Any) -> tuple[int, str]:
    """A checkpoint of a head that was read from the database, and its size."""
    head, state = LogHead(**reader.storage.fields("log_head", committed)), reader.state
    checkpoint = Checkpoint(head.origin, head.size, head.root)
    note = checkpoint.signed(log_name(state.deployment), state.log_key)
    last_checkpoint.remember(reader.config.folder, state, checkpoint, note)
    await reader.fetch(WRITES["keep_checkpoint"], head.size, note)
    return head.size, note


async def latest_checkpoint(reader: Reader[LedgerState]) -> tuple[int, str]:
    if not (rows := await reader.fetch(SQL["log_head"])):
        raise Unavailable("the log has no head")
    return await sign(reader, rows[0])


async def hashes_of(reader: Reader[LedgerState], spans: Sequence[merkle.Span]) -> list[str]:
    leaves = {leaf for span in spans for leaf, _ in merkle.nodes_of(span)}
    nodes = dict(await reader.fetch(SQL["log_nodes"], leaves)) if leaves else {}
    if missing := leaves - nodes.keys():
        raise NotFound(
            f"entry {min(missing)} of the log is missing; run `bidproof audit`", reason="damaged"
        )
    return [to_base64(merkle.hash_of(span, nodes.__getitem__)) for span in spans]
