import click

from bidproof.client import Client
from bidproof.submissions import SubmissionView
from bidproof_cli.connecting import json_option, with_client
from bidproof_cli.spending import agreement, standing, unfinished, usage
from bidproof_cli.terminal import aligned, json_line, printable

_HEADER = ("NAME", "STATE", "TASKS", "ACCEPTED", "CREDITS", "RUNS", "TOKENS")


@click.command()
@click.argument("name", required=False)
@json_option
def submissions(name: str | None, as_json: bool) -> None:
    """List your submissions, or show one with each agent's agreement."""

    async def look_up(client: Client) -> list[SubmissionView]:
        if name is not None:
            return [await client.submission(name).get()]
        return [view async for view in client.submissions()]

    found = with_client(look_up)
    if as_json:
        for view in found:
            click.echo(json_line(view.model_dump(mode="json")))
    elif name is not None:
        click.echo("\n".join(map(printable, standing(found[0]) + agreement(found[0]))))
    elif found:
        click.echo("\n".join(aligned([_HEADER, *map(_row, found)])))
    else:
        click.echo("No submissions yet.", err=True)


def _row(view: SubmissionView) -> tuple[str, ...]:
    counts = (f"{sum(view.counts.values()):,}", f"{view.counts.get('accepted', 0):,}")
    amounts = (
        f"{used:,}" if limit is None else f"{used:,} of {limit:,}"
        for used, limit in usage(view).values()
    )
    return view.name, _state(view), *counts, *amounts


def _state(view: SubmissionView) -> str:
    if view.paused:
        return "paused"
    if view.stopped:
        return "at its limit"
    return "under way" if unfinished(view) else "done"
