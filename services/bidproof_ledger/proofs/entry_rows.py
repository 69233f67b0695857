"""Gathers the stored rows that entries of the log commit to."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from bidproof.errors import BidproofError
from bidproof.proofs.entries import SignedRecord, TaskEntry
from bidproof.proofs.task_check import Dossier
from bidproof.protocol.files import FileRef
from bidproof.runtime.definition import RowReader
from bidproof_ledger.queries.lookup import content
from bidproof_ledger.rows.tasks import parse_terms
from bidproof_ledger.rules.log import public_terms
from bidproof_ledger.sql.reads import SQL


async def entry_rows(reader: RowReader, log_rows: list[Any]) -> dict[int, Dossier]:
    """By index. One whose rows are missing or unreadable is left out, for an audit to report."""
    numbers = {row["task"] for row in log_rows} - {None}
    specs = {spec["number"]: spec for spec in await reader.fetch(SQL["whole_specs"], numbers)}
    answers: defaultdict[int, list[Any]] = defaultdict(list)
    for answer in await reader.fetch(SQL["whole_answers"], numbers):
        answers[answer["task"]].append(answer)
    found = {}
    for row in log_rows:
        with suppress(BidproofError, ValueError, LookupError, TypeError):
            number = row["task"]
            found[row["index"]] = _dossier(
                TaskEntry.from_json(row["entry"]), specs[number], answers[number]
            )
    return found


def _dossier(entry: TaskEntry, spec: Any, answers: list[Any]) -> Dossier:
    answers = [answer for answer in answers if answer["place"] in range(*entry.answers)]
    bodies = (content(answer["body"]) for answer in answers if answer["work"] == entry.result)
    result: dict[str, Any] = next(bodies, {"output": None, "files": {}})
    return Dossier(
        requester=spec["requester"],
        id=spec["id"],
        revision=entry.revision,
        status=entry.status,
        basis=entry.basis,
        terms=from_json(public_terms(spec["terms_json"])),
        policy=parse_terms(spec["terms_json"]).verify.model_dump(),
        input=from_json(spec["input_json"]),
        output=result["output"],
        output_files={name: FileRef(**file) for name, file in result["files"].items()},
        bid=entry.bid,
        answers=[_record(answer) for answer in answers],
        salt=spec["salt"],
        approval=entry.approval,
    )


def _record(answer: Any) -> SignedRecord:
    fields = {name: answer[name] for name in SignedRecord.model_fields}
    return SignedRecord(**fields | {"body": answer["body"].decode()})
