from dataclasses import asdict

import click

from bidproof.common.table import aligned
from bidproof.common.text import json_line
from bidproof.errors import Invalid
from bidproof.sheets.rows import Hints
from bidproof_cli.common.options import json_option
from bidproof_cli.replay.play import Report, play
from bidproof_cli.replay.policy import policy_of
from bidproof_cli.replay.recordings import read_answers, read_truths


@click.command()
@click.argument("file", metavar="ANSWERS")
@click.option("--truth", required=True, metavar="FILE", help="With the columns item and truth.")
@click.option(
    "--verify", default="{}", metavar="JSON", help="The policy.  [default: confidence 0.99, no cap]"
)
@click.option(
    "--known",
    default=0.05,
    show_default=True,
    metavar="0..1",
    help="The share of truths to give as known answers. They are not scored.",
)
@click.option("--seed", default=0, show_default=True, metavar="N", help="Sets order and draws.")
@click.option("--encoding", metavar="NAME", help="Of both files.  [default: utf-8]")
@json_option
def replay(
    file: str, truth: str, verify: str, known: float, seed: int, encoding: str | None, as_json: bool
) -> None:
    """Tell what a policy would have cost on recorded answers, and how often it is right.

    ANSWERS has the columns item, worker and answer. No market is needed.
    """
    if not 0 <= known <= 1:
        raise Invalid(f"--known is {known}, but must be a share from 0 to 1, such as 0.05")
    policy, hints = policy_of(verify), Hints(encoding=encoding)
    answers, truths = read_answers(file, hints), read_truths(truth, hints)
    if truths.keys().isdisjoint(answers):
        raise Invalid(f"{truth} has a truth for no item of {file}; name items alike in both")
    report = play(answers, truths, policy, known, seed)
    click.echo(json_line(asdict(report)) if as_json else "\n".join(_lines(report)))


def _lines(report: Report) -> list[str]:
    rows = [
        (name, f"{value:.4f}" if isinstance(value, float) else value)
        for name, value in asdict(report).items()
    ]
    return aligned(rows)
