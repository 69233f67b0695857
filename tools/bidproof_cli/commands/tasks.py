from collections.abc import AsyncIterator
from typing import Any, get_args

import click

from bidproof.client.client import Client
from bidproof.protocol.tasks import Status
from bidproof.protocol.views import Involvement, TaskSummary
from bidproof.wording.tasks import note_on, qualifiers
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.options import json_option
from bidproof_cli.output.terminal import echo_json, echo_table

_TABLE_LIMIT = 50
_HEADER = ("ID", "CAPABILITY", "STATUS", "ROUND", "AGENT", "NOTE")


@click.command()
@click.option("--status", type=click.Choice(get_args(Status)), help="Only with this status.")
@click.option("--capability", metavar="CAP", help="Only for this capability.")
@click.option("--submission", metavar="NAME", help="Only of this submission.")
@click.option("--requester", metavar="NAME", help="Only of this requester (for admins).")
@click.option("--agent", metavar="NAME", help="Only settled tasks that this agent did or checked.")
@click.option(
    "--involvement",
    type=click.Choice(get_args(Involvement)),
    help="With --agent: only those that it did, checked, had rejected or had corrected.",
)
@click.option("--search", metavar="TEXT", help="Only those whose id begins with this.")
@click.option("--needs", metavar="ID", help="Only those that need this task.")
@click.option(
    "--limit",
    type=click.IntRange(0),
    metavar="N",
    help=f"At most this many; 0 for all.  [default: {_TABLE_LIMIT}, or all with --json]",
)
@json_option
def tasks(limit: int | None, as_json: bool, **filters: Any) -> None:
    """List tasks, newest first."""
    if limit is None:
        limit = 0 if as_json else _TABLE_LIMIT

    async def show(client: Client) -> None:
        found = _first(limit, client.tasks(**filters))
        if as_json:
            async for task in found:
                echo_json(task)
            return
        rows = [_row(task, client.name) async for task in found]
        echo_table(_HEADER, rows, "No tasks match." if any(filters.values()) else "No tasks yet.")
        if limit and len(rows) == limit:
            click.echo(f"These are the newest {limit:,}; --limit 0 lists all.", err=True)

    with_client(show)


async def _first(limit: int, found: AsyncIterator[TaskSummary]) -> AsyncIterator[TaskSummary]:
    count = 0
    async for task in found:
        yield task
        count += 1
        if count == limit:
            return


def _row(task: TaskSummary, viewer: str) -> tuple[object, ...]:
    name = task.id if task.requester == viewer else f"{task.requester}/{task.id}"
    note = "; ".join(filter(None, [", ".join(qualifiers(task)), note_on(task)]))
    return name, task.capability, task.status, task.round, task.agent, note
