import click

from bidproof.batch.certify.certifier import Certifier
from bidproof_cli.common.any_market import with_any_market
from bidproof_cli.common.options import json_option
from bidproof_cli.output.terminal import echo_json


@click.command()
@click.argument("submission")
@json_option
def certificate(submission: str, as_json: bool) -> None:
    """Print the proof of a batch's accuracy, always as JSON.

    It holds every input and output. `bidproof check` checks it with no server. It is refused if a
    result has changed since the batch was certified.
    """
    echo_json(with_any_market(lambda client, _: Certifier(client, submission).certificate()))
