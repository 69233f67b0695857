import click

from bidproof.client import Client
from bidproof.views import Event, TaskView
from bidproof_cli.connecting import json_option, with_client
from bidproof_cli.story import story
from bidproof_cli.terminal import json_line


@click.command()
@click.argument("id")
@json_option
def status(id: str, as_json: bool) -> None:
    """Tell the whole story of a task: bids, award, verdicts, and why it waits.

    An admin names the task of another requester as REQUESTER/ID.
    """

    async def look_up(client: Client) -> tuple[TaskView, list[Event]]:
        return await client.get(id), await client.history(id)

    view, events = with_client(look_up)
    if as_json:
        history = [event.model_dump(mode="json") for event in events]
        click.echo(json_line(view.model_dump(mode="json") | {"history": history}))
    else:
        click.echo(story(view, events))
