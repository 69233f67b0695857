"""The options that `submit` and `run` share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from bidproof.errors import Invalid
from bidproof.tasks import Terms
from bidproof_cli.files.json_rows import parse_json
from bidproof_cli.files.reading import FORMATS
from bidproof_cli.files.rows import Hints

Command = TypeVar("Command", bound=Callable[..., Any])


def _one_character(_: click.Context, __: click.Parameter, given: str | None) -> str | None:
    separator = "\t" if given in ("tab", r"\t") else given
    if separator is not None and (len(separator) != 1 or separator in '"\r\n '):
        raise click.BadParameter("give one character, such as ';', or 'tab'")
    return separator


_OPTIONS = (
    click.argument("file"),
    click.option("--capability", metavar="CAP", help="Each row is an input for this capability."),
    click.option("--out", metavar="FILE", help="Write results here: .csv, .tsv, or JSON Lines."),
    click.option("--verify", metavar="JSON", help='How to check, as in \'{"on_tie":"majority"}\'.'),
    click.option("--id-column", metavar="NAME", help="Take each task's id from this column."),
    click.option("--fresh", is_flag=True, help="Do the work anew, and reuse no result."),
    click.option("--submission", metavar="ID", help="Name the batch, for `tasks --submission`."),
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


def submit_options(command: Command) -> Command:
    """Add the FILE argument, and every option of `submit` but `--wait`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def hints_of(options: dict[str, Any]) -> Hints:
    return Hints(**{name: options.get(name) for name in Hints.__dataclass_fields__})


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
    for name, value in terms.items():
        try:
            Terms.from_python({"capability": "any", name: value})
        except Invalid as error:
            reason = str(error).removeprefix(name).lstrip(".: ")
            raise Invalid(f"--{name.replace('_', '-')}: {reason}") from None
    return terms
