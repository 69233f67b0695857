"""The options that `submit` and `run` share."""

from difflib import get_close_matches
from typing import Any

import click

from bidproof.batch.bill import limits_given
from bidproof.batch.known_answers import READINGS
from bidproof.errors import Invalid
from bidproof.protocol.limits import MIB
from bidproof.protocol.schemas import formats as schema_formats
from bidproof.sheets.formats import FORMATS
from bidproof.sheets.json_rows import parse_json
from bidproof.sheets.results import STDOUT
from bidproof.sheets.rows import QUOTES
from bidproof_cli.common.documents import read_text
from bidproof_cli.common.limit_options import limit_options
from bidproof_cli.common.options import stacked


def _one_character(_: click.Context, __: click.Parameter, given: str | None) -> str | None:
    separator = "\t" if given in ("tab", r"\t") else given
    if separator is not None and (len(separator) != 1 or separator in '"\r\n '):
        raise click.BadParameter("give one character, such as ';', or 'tab'")
    return separator


review_options = stacked(
    click.option(
        "--accuracy", type=float, metavar="0..1", help="Certify that this share of rows is right."
    ),
    click.option("--sample", type=int, metavar="N", help="Only measure accuracy, on N rows."),
    click.option(
        "--risk", type=float, metavar="0..0.5", help="That either is untrue.  [default: 0.05]"
    ),
    click.option("--reference", metavar="AGENT", help="It reviews, and is taken to be right."),
    click.option("--review", is_flag=True, help="Wait while you review rows in the console."),
    click.option(
        "--review-sheet", metavar="FILE", help="Write rows to review to this CSV; read it back."
    ),
)

# The FILE argument, and every option of `submit` but `--wait`.
submit_options = stacked(
    click.argument("file"),
    click.option("--capability", metavar="CAP", help="Each row is an input for this capability."),
    click.option(
        "--out", metavar="FILE", help="Write results here: .csv, .tsv, .parquet or JSON Lines."
    ),
    click.option("--report", metavar="FILE", help="Write a report here: .html or .json."),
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
    click.option("--fresh", is_flag=True, help="Have the agents do all the work anew."),
    click.option("--forget-decisions", is_flag=True, help="Do again the rows that people decided."),
    review_options,
    click.option("--submission", metavar="NAME", help="Owns the limits.  [default: from FILE]"),
    click.option("--priority", type=int, metavar="N", help="Higher goes first.  [default: 0]"),
    click.option("--timeout", type=float, metavar="SECONDS", help="For one run.  [default: 600]"),
    click.option("--deadline", metavar="TIME", help="Give up then, as in 2030-01-31T17:00:00Z."),
    click.option("--max-rounds", type=int, metavar="N", help="Auctions to try.  [default: 5]"),
    click.option("--max-price", type=int, metavar="CREDITS", help="The most one run may cost."),
    click.option("--min-score", type=float, metavar="0..1", help="The least score an agent needs."),
    click.option("--agent", metavar="NAME", help="Only this agent may win."),
    click.option("--pool", metavar="NAME", help="Only agents of this pool see the tasks."),
    click.option("--approval", metavar="QUESTION", help="Hold each task until a person approves."),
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
    click.option("--quotes", type=click.Choice(QUOTES), help="Quotes enclose cells, or are text."),
)


def as_python(options: dict[str, Any], verify_defaults: dict[str, Any]) -> dict[str, Any]:
    """The options as `read_batch` takes them."""
    try:
        verify = parse_json(options.get("verify") or "{}")
        if not isinstance(verify, dict):
            raise Invalid('must be an object, such as {"method": "none"}')
    except Invalid as error:
        raise Invalid(f"--verify: {error}") from None
    schema = options.get("output_schema")
    return options | {
        "verify": verify_defaults | verify or None,
        "output_schema": None if schema is None else _schema(schema),
        "out": options.get("out") or STDOUT,
        "limits": limits_given(options),
    }


def _schema(given: str) -> Any:
    try:
        is_inline = given.lstrip().startswith("{")
        schema = parse_json(given if is_inline else read_text(given, MIB))
        if not isinstance(schema, dict):
            raise Invalid('must be an object, such as {"type": "string"}')
    except Invalid as error:
        raise Invalid(f"--output-schema: {error}") from None
    for name in schema_formats.unknown_formats(schema):
        close = get_close_matches(name, schema_formats.FORMATS, 1)
        meant = f"; did you mean {close[0]!r}?" if close else ""
        click.echo(f"--output-schema: the format {name!r} is not enforced{meant}", err=True)
    return schema
