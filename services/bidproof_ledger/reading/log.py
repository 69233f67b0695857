"""Checkpoints, receipts and baselines. Only what is committed is ever signed."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json

from bidproof.errors import Conflict, NotFound, Unavailable
from bidproof.proofs import merkle, messages
from bidproof.proofs.checkpoints import Checkpoint, VerifierKey, log_name, to_base64
from bidproof.proofs.receipts import Receipt
from bidproof.runtime.definition import Reader
from bidproof.runtime.rules import Request
from bidproof_ledger import witness
from bidproof_ledger.reading.dossiers import dossiers
from bidproof_ledger.reading.lookup import head, visible_requester
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.records import LogHead, baseline_name
from bidproof_ledger.store import SQL

_ACCEPTANCES_PER_PAGE = 500


async def checkpoint(
    reader: Reader[Book], request: Request[messages.AskCheckpoint]
) -> messages.SignedHead:
    size, note = await _latest_checkpoint(reader)
    since = request.body.since or 0
    spans = merkle.consistency_spans(since, size) if since <= size else []
    key = VerifierKey.of(log_name(reader.state.deployment), reader.state.log_key)
    return messages.SignedHead(key=str(key), checkpoint=note, proof=await _hashes(reader, spans))


async def receipt(reader: Reader[Book], request: Request[messages.AskReceipt]) -> Receipt:
    wanted = request.body
    task = await head(reader, request.sender, wanted.id)
    revision = wanted.revision or task["revision"]
    if revision <= task["pruned_revision"]:
        raise NotFound(f"{wanted.id!r} was pruned. Receipts that were made before still check")
    rows = await reader.fetch(SQL["entry_of_revision"], task["number"], revision)
    if not rows and revision == task["revision"]:
        raise Conflict(f"{wanted.id!r} is {task['status']}; a task has a receipt once it is final")
    if not rows:
        raise NotFound(f"revision {revision} of {wanted.id!r} has no outcome in the log")
    index = rows[0]["index"]
    if not (dossier := (await dossiers(reader, rows)).get(index)):
        raise NotFound(f"the rows behind entry {index} are damaged; run `bidproof audit`")
    size, note = await _latest_checkpoint(reader)
    return Receipt(
        **vars(dossier),
        format="bidproof-receipt/1",
        entry=rows[0]["entry"],
        index=index,
        proof=await _hashes(reader, merkle.inclusion_spans(index, size)),
        checkpoint=note,
    )


async def baseline(
    reader: Reader[Book], request: Request[messages.AskBaseline]
) -> messages.Baseline:
    name = request.body.name
    if not name.startswith(prefix := baseline_name("")):
        raise NotFound(f"there is no baseline {name!r}; each is named {prefix}<task id>")
    task = await head(reader, request.sender, name.removeprefix(prefix))
    if not (size := task["baseline_at"]):
        raise NotFound(f"there is no baseline {name!r}, as that task is {task['status']}")
    ((entry,),) = await reader.fetch(SQL["entry_at"], size - 1)
    (root,) = await _hashes(reader, [(0, size)])
    return messages.Baseline(name=name, at=from_json(entry)["at"], size=size, root=root)


async def acceptances(
    reader: Reader[Book], request: Request[messages.ListAcceptances]
) -> messages.AcceptancePage:
    query = request.body
    first = query.start if query.after is None else query.after + 1
    span = (query.start, first, 2**62 if query.end is None else query.end)
    requester = visible_requester(request.sender)
    rows = await reader.fetch(SQL["acceptances"], *span, requester, _ACCEPTANCES_PER_PAGE)
    return messages.AcceptancePage(acceptances=[_acceptance(row) for row in rows])


async def sign(reader: Reader[Book], committed: Any) -> tuple[int, str]:
    """A checkpoint of a head that was read from the database, and its size."""
    head, book = LogHead(**reader.storage.fields("log_head", committed)), reader.state
    checkpoint = Checkpoint(head.origin, head.size, head.root)
    note = checkpoint.signed(log_name(book.deployment), book.log_key)
    witness.remember(reader.config.folder, book, checkpoint, note)
    await reader.fetch(SQL["keep_checkpoint"], head.size, note)
    return head.size, note


async def _latest_checkpoint(reader: Reader[Book]) -> tuple[int, str]:
    if not (rows := await reader.fetch(SQL["log_head"])):
        raise Unavailable("the log has no head")
    return await sign(reader, rows[0])


async def _hashes(reader: Reader[Book], spans: Sequence[merkle.Span]) -> list[str]:
    leaves = {leaf for span in spans for leaf, _ in merkle.nodes_of(span)}
    nodes = dict(await reader.fetch(SQL["log_nodes"], leaves)) if leaves else {}
    if missing := leaves - nodes.keys():
        raise NotFound(f"entry {min(missing)} of the log is missing; run `bidproof audit`")
    return [to_base64(merkle.hash_of(span, nodes.__getitem__)) for span in spans]


def _acceptance(row: Any) -> messages.Acceptance:
    entry = from_json(row["entry"])
    replaces = "corrected" if entry["status"] == "accepted" else "withdrawn"
    return messages.Acceptance(
        index=row["index"],
        at=entry["at"],
        requester=entry["requester"],
        id=entry["task"],
        revision=entry["revision"],
        baseline=baseline_name(entry["task"]),
        change=replaces if row["was_accepted"] else "accepted",
    )
