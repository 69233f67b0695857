from typing import Any

import click

from bidproof.batch.bill import limits_given
from bidproof_cli.common.limit_options import limit_options
from bidproof_cli.common.options import json_option
from bidproof_cli.common.steer import steer


@click.command()
@click.argument("submission")
@limit_options
@json_option
def limit(submission: str, as_json: bool, **options: Any) -> None:
    """Change the limits of a submission. Those that you leave out stay.

    Limits are totals over the submission's life. Work that one stopped goes on when it is raised.
    """
    limits: dict[str, Any] = limits_given(options)
    if not limits:
        raise click.UsageError(
            "give --budget, --max-runs, --max-tokens, --max-spend or --no-stop-early"
        )
    steer(submission, lambda found: found.limit(**limits), as_json)
