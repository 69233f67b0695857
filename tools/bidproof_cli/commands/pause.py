import click

from bidproof.client.submission import Submission
from bidproof_cli.common.options import json_option
from bidproof_cli.common.steer import steer


@click.command()
@click.argument("submission")
@json_option
def pause(submission: str, as_json: bool) -> None:
    """Start no more rounds of a submission. Those under way finish."""
    steer(submission, Submission.pause, as_json)
