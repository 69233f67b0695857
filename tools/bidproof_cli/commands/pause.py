import click

from bidproof.steering import Submission
from bidproof_cli.options import json_option
from bidproof_cli.steering import steer


@click.command()
@click.argument("submission")
@json_option
def pause(submission: str, as_json: bool) -> None:
    """Start no more rounds of a submission. Those under way finish."""
    steer(submission, Submission.pause, as_json)
