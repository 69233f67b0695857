from collections.abc import Mapping
from dataclasses import asdict

import click
from click.core import ParameterSource

from bidproof.certificates.rule import RISK
from bidproof.common.table import aligned
from bidproof.common.text import json_line
from bidproof.errors import Invalid
from bidproof.sheets.rows import Hints
from bidproof_cli.common.options import json_option
from bidproof_cli.replay.certify import certify
from bidproof_cli.replay.play import play
from bidproof_cli.replay.policy import policy_of
from bidproof_cli.replay.recordings import read_answers, read_truths


@click.command()
@click.argument("file", metavar="ANSWERS")
@click.option("--truth", required=True, metavar="FILE", help="With the columns item and truth.")
@click.option(
    "--verify", default="{}", metavar="JSON", help="The policy.  [default: confidence 0.99, no cap]"
)
@click.option(
    "--accuracy",
    type=float,
    metavar="0..1",
    help="Certify this accuracy instead, with the truths as the reviewer.",
)
@click.option(
    "--risk",
    default=RISK,
    show_default=True,
    metavar="0..0.5",
    help="The chance that the certificate may be untrue.",
)
@click.option(
    "--known",
    default=0.05,
    show_default=True,
    metavar="0..1",
    help="The share of truths to give as known answers. They are not scored. "
    "With --accuracy, none unless you say so.",
)
@click.option("--seed", default=0, show_default=True, metavar="N", help="Sets order and draws.")
@click.option("--encoding", metavar="NAME", help="Of both files.  [default: utf-8]")
@json_option
def replay(
    file: str,
    truth: str,
    verify: str,
    accuracy: float | None,
    risk: float,
    known: float,
    seed: int,
    encoding: str | None,
    as_json: bool,
) -> None:
    """Tell what a policy would have cost on recorded answers, and how often it is right.

    ANSWERS has the columns item, worker and answer. No market is needed.
    """
    if not 0 <= known <= 1:
        raise Invalid(f"--known is {known}, but must be a share from 0 to 1, such as 0.05")
    _check_target(accuracy, risk)
    policy, hints = policy_of(verify), Hints(encoding=encoding)
    answers, truths = read_answers(file, hints), read_truths(truth, hints)
    if truths.keys().isdisjoint(answers):
        raise Invalid(f"{truth} has a truth for no item of {file}; name items alike in both")
    if accuracy is None:
        report = asdict(play(answers, truths, policy, known, seed))
    else:
        known = known if _is_given("known") else 0
        report = asdict(certify(answers, truths, accuracy, risk, known, seed))
    click.echo(json_line(report) if as_json else "\n".join(_lines(report)))


def _check_target(accuracy: float | None, risk: float) -> None:
    if accuracy is None:
        if _is_given("risk"):
            raise Invalid("--risk belongs to a certificate; add a target, such as --accuracy 0.95")
    elif not 0 < accuracy <= 1:
        raise Invalid(f"--accuracy is {accuracy}, but must be above 0 and at most 1, such as 0.95")
    elif not 0 < risk <= 0.5:
        raise Invalid(f"--risk is {risk}, but must be above 0 and at most 0.5, such as 0.05")
    elif _is_given("verify"):
        raise Invalid("--accuracy uses every recorded answer, so leave out --verify")


def _is_given(option: str) -> bool:
    return click.get_current_context().get_parameter_source(option) != ParameterSource.DEFAULT


def _lines(report: Mapping[str, object]) -> list[str]:
    rows = [
        (name, f"{value:.4f}" if isinstance(value, float) else value)
        for name, value in report.items()
    ]
    return aligned(rows)
