import asyncio
from contextlib import suppress

import click

from bidproof.client.client import Client
from bidproof.common.text import json_line
from bidproof.decisions.definition import NEEDS_ATTENTION
from bidproof.errors import BidproofError
from bidproof.protocol.views import Event, TaskView
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.options import json_option
from bidproof_cli.output.task_report import story

_DECISION_SECONDS = 3
_UNDECIDED = (*NEEDS_ATTENTION, "pending_review")


@click.command()
@click.argument("id")
@json_option
def status(id: str, as_json: bool) -> None:
    """Tell the whole story of a task: bids, award, verdicts, and why it waits.

    An admin names the task of another requester as REQUESTER/ID.
    """

    async def look_up(client: Client) -> tuple[TaskView, list[Event], str | None]:
        view = await client.get(id)
        decision = await _decision_on(client, view) if view.status == "disputed" else None
        if view.approval and view.awaits_approval:
            decision = view.approval.decision
        return view, await client.history(id), decision

    view, events, decision = with_client(look_up)
    if as_json:
        history = [event.model_dump(mode="json") for event in events]
        more = {"history": history, "decision": decision}
        click.echo(json_line(view.model_dump(mode="json") | more))
    else:
        click.echo(story(view, events, decision))


async def _decision_on(client: Client, task: TaskView) -> str | None:
    """The story is worth telling even while the decisions service is down."""
    name = f"{task.requester}/{task.id}"
    with suppress(BidproofError, TimeoutError):
        async with asyncio.timeout(_DECISION_SECONDS):
            page = await client.decisions.page(task_id=name)
        for each in page.decisions:
            if each.is_dispute and each.task == name and each.status in _UNDECIDED:
                return each.id
    return None
