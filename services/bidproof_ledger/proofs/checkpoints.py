"""Signs the head of the log, and proves what lies under it. Only what is committed is signed."""

from collections.abc import Sequence

from bidproof.errors import NotFound, Unavailable
from bidproof.proofs import merkle, messages
from bidproof.proofs.checkpoints import Checkpoint, VerifierKey, log_name, to_base64
from bidproof.protocol.principals import Principal
from bidproof.runtime.core.step import Request
from bidproof.runtime.definition import Reader, RowReader
from bidproof_ledger.proofs import last_checkpoint
from bidproof_ledger.questions import Signed, SignHead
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


async def sign_head(reader: Reader[LedgerState], question: SignHead) -> Signed:
    """Only the active replica signs, since it is the one whose folder must show up a restore."""
    # One statement, so that the registry is read as of the checkpoint.
    rows = await reader.fetch(SQL["head_and_registry" if question.with_principals else "log_head"])
    if not rows:
        raise Unavailable("the log has no head")
    head, state = LogHead(**reader.storage.fields("log_head", rows[0])), reader.state
    checkpoint = Checkpoint(head.origin, head.size, head.root)
    note = checkpoint.signed(log_name(state.deployment), state.log_key)
    last_checkpoint.remember(reader.config.folder, state, checkpoint, note)
    await reader.fetch(WRITES["keep_checkpoint"], head.size, note)
    registry = rows if question.with_principals else []
    principals = [Principal(**reader.storage.fields("principals", row)) for row in registry]
    return Signed(size=head.size, note=note, principals=principals)


async def latest_checkpoint(reader: RowReader) -> tuple[int, str]:
    signed = await reader.ask_active(SignHead(), Signed)
    return signed.size, signed.note


async def hashes_of(reader: RowReader, spans: Sequence[merkle.Span]) -> list[str]:
    leaves = {leaf for span in spans for leaf, _ in merkle.nodes_of(span)}
    nodes = dict(await reader.fetch(SQL["log_nodes"], leaves)) if leaves else {}
    if missing := leaves - nodes.keys():
        raise NotFound(
            f"entry {min(missing)} of the log is missing; run `bidproof audit`", reason="damaged"
        )
    return [to_base64(merkle.hash_of(span, nodes.__getitem__)) for span in spans]
