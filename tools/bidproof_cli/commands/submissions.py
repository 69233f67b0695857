import click

from bidproof.batch.bill import agreement, spend_of, standing, usage
from bidproof.client.client import Client
from bidproof.protocol.submissions import SubmissionView
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.options import json_option
from bidproof_cli.output.terminal import echo_json, echo_lines, echo_table

_HEADER = ("NAME", "STATE", "ROWS", "ACCEPTED", "CREDITS", "RUNS", "TOKENS", "MONEY")


@click.command()
@click.argument("name", required=False)
@json_option
def submissions(name: str | None, as_json: bool) -> None:
    """List your submissions, or show one with each agent's costs and agreement."""

    async def look_up(client: Client) -> list[SubmissionView]:
        if name is not None:
            return [await client.submission(name).get()]
        return [view async for view in client.submissions()]

    found = with_client(look_up)
    if as_json:
        echo_json(*found)
    elif name is not None:
        echo_lines(standing(found[0]) + agreement(found[0]))
    else:
        echo_table(_HEADER, [_row(view) for view in found], "No submissions yet.")


def _row(view: SubmissionView) -> tuple[str | None, ...]:
    counts = (f"{view.rows.total:,}", f"{view.rows.counts.get('accepted', 0):,}")
    amounts = (
        f"{used:,}" if limit is None else f"{used:,} of {limit:,}"
        for used, limit in usage(view).values()
    )
    return view.name, view.state, *counts, *amounts, spend_of(view)
