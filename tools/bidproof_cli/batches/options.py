"""The options that `submit` and `run` share."""

from pathlib import Path
from typing import Any

import click

from bidproof.batch.bill import limits_given
from bidproof.batch.known_answers import READINGS
from bidproof.batch.plan import Plan
from bidproof.batch.result_files import check_folder
from bidproof.errors import Invalid, TooLarge
from bidproof.protocol.limits import MIB
from bidproof.protocol.tasks import Task, Terms
from bidproof.sheets.formats import FORMATS, is_folder
from bidproof.sheets.json_rows import parse_json
from bidproof.sheets.results import STDOUT, check_destination
from bidproof.sheets.rows import Hints
from bidproof_cli.common.documents import read_text
from bidproof_cli.common.limit_options import limit_options
from bidproof_cli.common.options import stacked


def _one_character(_: click.Context, __: click.Parameter, given: str | None) -> str | None:
    separator = "\t" if given in ("tab", r"\t") else given
    if separator is not None and (len(separator) != 1 or separator in '"\r\n '):
        raise click.BadParameter("give one character, such as ';', or 'tab'")
    return separator


# The FILE argument, and every option of `submit` but `--wait`.
submit_options = stacked(
    click.argument("file"),
    click.option("--capability", metavar="CAP", help="Each row is an input for this capability."),
    click.option("--out", metavar="FILE", help="Write results here: .csv, .tsv, or JSON Lines."),
    click.option("--out-files", metavar="DIR", help="Save the files of results here."),
    click.option(
        "--attach-from",
        type=click.Path(exists=True),
        metavar="PATH",
        multiple=True,
        help="Let tasks attach this file, or this folder's. Repeatable.",
    ),
    click.option(
        "--limit",
        type=click.IntRange(1, 10**15),
        metavar="N",
        help="Try the first N rows, and project the cost of all.",
    ),
    limit_options,
    click.option("--resume", is_flag=True, help="Go on with a submission that is paused."),
    click.option("--retry-failed", is_flag=True, help="Do the rows that failed again, and resume."),
    click.option("--output-schema", metavar="FILE|JSON", help="A JSON Schema for each output."),
    click.option("--verify", metavar="JSON", help='How to check, as in \'{"on_tie":"majority"}\'.'),
    click.option("--id-column", metavar="NAME", help="Take each task's id from this column."),
    click.option(
        "--expected-column", metavar="NAME", help="Holds known answers, which agents never see."
    ),
    click.option(
        "--expected-as",
        type=click.Choice(READINGS),
        help="Read known answers so.  [default: as they look]",
    ),
    click.option("--fresh", is_flag=True, help="Do the work anew, and reuse no result."),
    click.option("--submission", metavar="NAME", help="Owns the limits.  [default: from FILE]"),
    click.option("--priority", type=int, metavar="N", help="Higher goes first.  [default: 0]"),
    click.option("--timeout", type=float, metavar="SECONDS", help="For one run.  [default: 600]"),
    click.option("--deadline", metavar="TIME", help="Give up then, as in 2030-01-31T17:00:00Z."),
    click.option("--max-rounds", type=int, metavar="N", help="Auctions to try.  [default: 5]"),
    click.option("--max-price", type=int, metavar="CREDITS", help="The most one run may cost."),
    click.option("--min-score", type=float, metavar="0..1", help="The least score an agent needs."),
    click.option("--agent", metavar="NAME", help="Only this agent may win."),
    click.option("--pool", metavar="NAME", help="Only agents of this pool see the tasks."),
    click.option("--parent", metavar="ID", help="The task that these contribute to."),
    click.option("--objective", metavar="TEXT", help="The goal that these contribute to."),
    click.option("--format", type=click.Choice(FORMATS), help="If FILE's name does not tell."),
    click.option("--encoding", metavar="NAME", help="Such as cp1252.  [default: utf-8]"),
    click.option(
        "--separator",
        metavar="CHAR",
        callback=_one_character,
        help="Between CSV cells, such as ';' or tab.",
    ),
    click.option(
        "--header-line", type=click.IntRange(1), metavar="N", help="The line with the column names."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook to read."),
)


def hints_of(options: dict[str, Any]) -> Hints:
    return Hints(**{name: options.get(name) for name in Hints.__dataclass_fields__})


def plan_of(options: dict[str, Any]) -> Plan:
    file, out, out_files = options["file"], options.get("out") or STDOUT, options.get("out_files")
    check_destination(out, file)
    if out_files:
        check_folder(out_files)
    if is_folder(file):
        _check_outside(file, "--out", None if out == STDOUT else out)
        _check_outside(file, "--out-files", out_files)
    return Plan(
        out=out,
        out_files=Path(out_files) if out_files else None,
        attach_from=tuple(map(Path, options.get("attach_from") or ())),
        submission=options.get("submission"),
        limits=limits_given(options),
        trial_rows=options.get("limit"),
        retry_failed=bool(options.get("retry_failed")),
        resume=bool(options.get("resume")),
    )


def terms_of(options: dict[str, Any], verify_defaults: dict[str, Any]) -> dict[str, Any]:
    """The fields that options give to every task. A fault is named by its option."""
    terms = {name: options[name] for name in Terms.model_fields if options.get(name) is not None}
    try:
        verify = parse_json(terms.pop("verify", "{}"))
        if not isinstance(verify, dict):
            raise Invalid('must be an object, such as {"method": "none"}')
    except Invalid as error:
        raise Invalid(f"--verify: {error}") from None
    if verify := {**verify_defaults, **verify}:
        terms["verify"] = verify
    if "output_schema" in terms:
        terms["output_schema"] = _schema(terms["output_schema"])
    for name, value in terms.items():
        try:
            Task.from_python({"capability": "any", name: value})
        except (Invalid, TooLarge) as error:
            reason = str(error).removeprefix(name).lstrip(".: ")
            raise Invalid(f"--{name.replace('_', '-')}: {reason}") from None
    return terms


def _schema(given: str) -> Any:
    try:
        is_inline = given.lstrip().startswith("{")
        schema = parse_json(given if is_inline else read_text(given, MIB))
        if not isinstance(schema, dict):
            raise Invalid('must be an object, such as {"type": "string"}')
    except Invalid as error:
        raise Invalid(f"--output-schema: {error}") from None
    return schema


def _check_outside(folder: str, option: str, destination: str | None) -> None:
    if destination and Path(destination).resolve().is_relative_to(Path(folder).resolve()):
        raise Invalid(
            f"{option} {destination} is inside {folder}, so the next run would take the results "
            "for tasks. Choose a place outside it"
        )
