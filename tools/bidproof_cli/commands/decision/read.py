"""Reading decisions."""

from collections.abc import Awaitable, Callable
from typing import Any, get_args

import click

from bidproof.client.client import Client
from bidproof.common.text import json_line, shortened
from bidproof.decisions.definition import Status
from bidproof.decisions.views import Decision, HistoryEntry
from bidproof.protocol.limits import MAX_PAGE_ITEMS
from bidproof_cli.commands.decision.common import given
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.options import json_option
from bidproof_cli.output.decision_report import describe, standing
from bidproof_cli.output.format import when
from bidproof_cli.output.terminal import echo_json, echo_lines, echo_table

_SHOWN_ROWS = 50
_CELL_CHARS = 100

limit_option = click.option(
    "--limit", type=click.IntRange(1), help=f"How many. Default: {_SHOWN_ROWS}, or all with --json."
)


def listed(
    pages: Callable[[Client], Callable[..., Awaitable[Any]]],
    field: str,
    limit: int | None,
    as_json: bool,
    **query: Any,
) -> list[Any]:
    """The items in `field` of one page after another."""
    most = limit or (None if as_json else _SHOWN_ROWS)

    async def read(client: Client) -> list[Any]:
        items: list[Any] = []
        cursor = None
        while True:
            size = min(most - len(items), MAX_PAGE_ITEMS) if most else MAX_PAGE_ITEMS
            page = await pages(client)(**given(**query, cursor=cursor, limit=size))
            items += getattr(page, field)
            if (cursor := page.next) is None:
                return items
            if len(items) == most:
                click.echo(f"These are the newest {most:,}; --limit shows more.", err=True)
                return items

    return with_client(read)


@click.command("list")
@click.option("--attention", is_flag=True, help="Only those that wait for a response.")
@click.option("--status", type=click.Choice(get_args(Status)))
@click.option("--task", "task_id", metavar="ID", help="Only those about this task.")
@click.option("--submission", metavar="NAME", help="Only those of this submission.")
@limit_option
@json_option
def list_decisions(limit: int | None, as_json: bool, **query: Any) -> None:
    """List decisions, newest first."""
    found = listed(lambda client: client.decisions.page, "decisions", limit, as_json, **query)
    if as_json:
        echo_json(*found)
    else:
        header = ("DECISION", "STATUS", "OPENED", "TITLE")
        rows = [(each.id, standing(each), when(each.created_at), each.title) for each in found]
        echo_table(header, rows, "No such decisions.")


@click.command()
@click.argument("id", required=False)
@json_option
def show(id: str | None, as_json: bool) -> None:
    """Show a decision, or the one that has waited longest."""

    async def look_up(client: Client) -> Decision | None:
        if id is not None:
            return await client.decisions.get(id)
        for query in ({"attention": True}, {"status": "pending_review"}):
            page = await client.decisions.page(**query, oldest_first=True, limit=1)
            if page.decisions:
                return await client.decisions.get(page.decisions[0].id)
        return None

    if not (decision := with_client(look_up)):
        click.echo("No decision waits for a response or a review.", err=True)
    elif as_json:
        echo_json(decision)
    else:
        echo_lines(describe(decision))


@click.command()
@click.argument("id")
@json_option
def history(id: str, as_json: bool) -> None:
    """List every version, response and review of a decision."""
    entries = with_client(lambda client: client.decisions.history(id))
    if as_json:
        echo_json(*entries)
    else:
        rows = [(when(e.at), e.kind, e.revision, e.by, _gist(e)) for e in entries]
        echo_table(("AT", "KIND", "REVISION", "BY", "SAYS"), rows, "Nothing yet.")


def _gist(entry: HistoryEntry) -> str:
    data = entry.data
    has_choice = data.get("option_id") or data.get("has_output")
    telling = ["reason", "conclusion", "consultant", *(["text"] if has_choice else [])]
    said = [entry.says] if entry.says else []
    said += [f"{name} {json_line(data[name])}" for name in telling if data.get(name)]
    return shortened(", ".join(said) or data.get("title") or data.get("thread_id", ""), _CELL_CHARS)
