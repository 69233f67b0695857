import click

from bidproof.client.submission import Submission
from bidproof_cli.common.options import json_option
from bidproof_cli.common.steer import steer


@click.command()
@click.argument("submission")
@json_option
def resume(submission: str, as_json: bool) -> None:
    """Go on with a submission that was paused, by you or by the early stop."""
    steer(submission, Submission.resume, as_json)
