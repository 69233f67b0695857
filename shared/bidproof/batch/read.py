"""Reads and checks all the rows of a batch, with no server."""

from collections.abc import Mapping
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any

from bidproof.batch.batch import Batch
from bidproof.batch.certify.reach import goal_of
from bidproof.batch.known_answers import KnownAnswers
from bidproof.batch.plan import Plan
from bidproof.batch.reporter import Reporter
from bidproof.batch.row_fields import Drafter
from bidproof.errors import BidproofError, Invalid, SetupError, TooLarge
from bidproof.protocol.tasks import Task, Terms
from bidproof.sheets.formats import STDIN, open_rows
from bidproof.sheets.rows import Contents, Hints
from bidproof.sheets.scratch import using_scratch_databases


def read_batch(
    rows: str | Contents, options: Mapping[str, Any], reporter: Reporter, label: str = "batch"
) -> Batch:
    """`rows` is a path, `-`, or rows that are open already. Close the batch after use.

    `options` are those of `bidproof submit` as Python values, with its caps under `limits`. Rows
    that have no path are called `label`, in messages and in their submission's name.
    """
    file = rows if isinstance(rows, str) else None
    name = "standard input" if file == STDIN else file or label
    terms, plan = _terms_of(options), _plan_of(options)
    plan.check(file)
    known = KnownAnswers(options.get("expected_column"), options.get("expected_as"))
    drafter = Drafter(terms, options.get("id_column"), known)
    source = Path(file) if file and file != STDIN else None
    with ExitStack() as on_failure:
        try:
            with (
                using_scratch_databases(),
                open_rows(rows, hints_of(options))
                if isinstance(rows, str)
                else nullcontext(rows) as contents,
                reporter.meter("rows read") as meter,
            ):
                batch = on_failure.enter_context(Batch(source, label, drafter, plan))
                contents.rows = meter.counting(contents.rows)
                batch.fill(contents)
                contents.notes += known.remarks() + _idle_approval(batch)
        except SetupError:
            raise  # no fault of the file's
        except BidproofError as error:
            raise Invalid(f"{name}: {error}") from None
        on_failure.pop_all()
    reporter.say(*(f"{name}: {note}" for note in contents.notes))
    return batch


def hints_of(options: Mapping[str, Any]) -> Hints:
    return Hints(**{name: options[name] for name in Hints.__dataclass_fields__ if name in options})


def _plan_of(options: Mapping[str, Any]) -> Plan:
    out, out_files = options.get("out"), options.get("out_files")
    return Plan(
        out=str(out) if out else None,
        out_files=Path(out_files) if out_files else None,
        review_sheet=str(sheet) if (sheet := options.get("review_sheet")) else None,
        report=str(report) if (report := options.get("report")) else None,
        goal=goal_of(options),
        attach_from=tuple(map(Path, options.get("attach_from") or ())),
        submission=options.get("submission"),
        limits=dict(options.get("limits") or {}),
        trial_rows=options.get("limit"),
        retry_failed=bool(options.get("retry_failed")),
        resume=bool(options.get("resume")),
        fresh=bool(options.get("fresh")),
        forget_decisions=bool(options.get("forget_decisions")),
    )


def _terms_of(options: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that options give to every task. A fault is named by its option."""
    terms = {name: options[name] for name in Terms.model_fields if options.get(name) is not None}
    for name, value in terms.items():
        try:
            Task.from_python({"capability": "any", name: value})
        except (Invalid, TooLarge) as error:
            reason = str(error).removeprefix(name).lstrip(".: ")
            raise Invalid(f"--{name.replace('_', '-')}: {reason}") from None
    terms.pop("submission", None)
    return terms


def _idle_approval(batch: Batch) -> list[str]:
    columns = (name.casefold() for names in batch.columns.values() for name in names)
    if "approval" not in columns or "approval" in batch.drafter.terms:
        return []
    return ["the column 'approval' is read as input, so it holds no row back"]
