"""Makes `Results` of what the engine has written."""

import json
from collections import Counter
from typing import Any

from pydantic import BaseModel, ValidationError

from bidproof.batch.batch import Batch
from bidproof.batch.engine import Ending
from bidproof.batch.python.wording import for_python
from bidproof.batch.spool import Entry
from bidproof.client.results import Results, RowResult, Summary
from bidproof.common.text import counted, printable
from bidproof.errors import from_validation
from bidproof.protocol.output_classes import as_instance
from bidproof.protocol.views import Answer, TaskError
from bidproof.sheets.result_frames import ResultFrames
from bidproof.sheets.results import Result

_AS_WRITTEN = ("agent", "round", "verifiers", "basis", "confidence", "result_hash", "cost")


def results_of(
    batch: Batch,
    written: list[Result],
    ending: Ending,
    kind: type[BaseModel] | None,
    frame: Any,
    *,
    has_lines: bool,
) -> Results[Any]:
    """`kind` is the class of the outputs, and `frame` a snapshot of the rows if they were one."""
    rows, positions = [], []
    for entry, result in zip(batch.spool.in_order(), written, strict=True):
        rows.append(_row(entry, result, kind))
        positions.append(entry.line - 1)
    counts = Counter(row.status for row in rows)
    lines = [for_python(line, has_lines=has_lines) for line in ending.lines]
    if kind and (refused := next((row.error for row in rows if row.status == "invalid"), None)):
        outputs = counted(counts["invalid"], "accepted output")
        lines.insert(1, printable(f"  {outputs} with the status invalid. First: {refused.message}"))
    is_complete = ending.is_complete and not counts["invalid"]
    accuracy = (ending.standing.claim, ending.standing.measurement)
    summary = Summary(dict(counts.most_common()), ending.submission, is_complete, lines, *accuracy)
    keys = (batch.drafter.terms.get("output_schema") or {}).get("properties", {})
    return Results(rows, summary, ResultFrames(written, list(keys), frame, positions))


def _row(entry: Entry, result: Result, kind: type[BaseModel] | None) -> RowResult[Any]:
    """Also brings `result` in line with it, for the frames."""
    raw_output = output = result["output"]
    if entry.row_json:  # the row as it was given, with its known answer
        result["input"] = json.loads(entry.row_json)
        result.pop("expected", None)
    if kind and result["status"] == "accepted":
        try:
            output = as_instance(kind, raw_output)
            result["output"] = output.model_dump(mode="json", by_alias=True)
        except (
            Exception
        ) as error:  # a validator is the user's code, and must not cost them the rest
            reason = from_validation(error) if isinstance(error, ValidationError) else repr(error)
            message = f"{kind.__name__} refuses it: {reason}"
            result["error"] = {"failure_class": "invalid_output", "message": message}
            result["status"], result["output"] = "invalid", None
    best = result.get("best_answer")
    return RowResult(
        input=result["input"],
        status=result["status"],
        output=output if result["status"] == "accepted" else None,
        error=result["error"] and TaskError(**result["error"]),
        id=result["id"],
        task=entry.id,
        raw_output=raw_output,
        expected=entry.fields.get("expected"),
        answers=[Answer(**answer) for answer in result["answers"]],
        best_answer=Answer(**best) if best else None,
        unverified=result.get("unverified", []),
        contested=result.get("contested", []),
        flagged=result.get("flagged", False),
        auditing=result.get("auditing", False),
        output_files=result.get("output_files", {}),
        **{name: result[name] for name in _AS_WRITTEN},
    )
