import click

from bidproof.client.client import Client
from bidproof.common.text import json_line
from bidproof.proofs.messages import Acceptance, Baseline
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.options import json_option
from bidproof_cli.output.terminal import echo_json, echo_lines, echo_table

_HEADER = ("BASELINE", "REQUESTER", "TASK", "REVISION", "ENTRY", "AT")


@click.group()
def baseline() -> None:
    """Tell what was accepted as of a baseline, and between two.

    `verified_ID` names the ledger's state right after the task ID was accepted. An admin names
    another's as `verified_REQUESTER/ID`.
    """


@baseline.command("list")
@json_option
def list_baselines(as_json: bool) -> None:
    """List the baselines of the tasks that stand accepted, oldest first."""

    async def show(client: Client) -> None:
        if as_json:
            async for acceptance in client.log.acceptances():
                echo_json(acceptance)
        else:
            rows = [_row(acceptance) async for acceptance in client.log.acceptances()]
            echo_table(_HEADER, rows, "Nothing is accepted yet.")

    with_client(show)


@baseline.command()
@click.argument("name")
@json_option
def show(name: str, as_json: bool) -> None:
    """Show a baseline, and what stood accepted at it."""

    async def look_up(client: Client) -> tuple[Baseline, list[Acceptance]]:
        found = await client.log.baseline(name)
        return found, [each async for each in client.log.acceptances(as_of=name)]

    found, accepted = with_client(look_up)
    if as_json:
        listed = [acceptance.model_dump(mode="json") for acceptance in accepted]
        click.echo(json_line({**found.model_dump(mode="json"), "accepted": listed}))
    else:
        echo_lines([f"{found.name} is the log at size {found.size:,}, with root {found.root}", ""])
        echo_table(_HEADER, [_row(each) for each in accepted], "Nothing stood accepted.")


@baseline.command()
@click.argument("earlier")
@click.argument("later", required=False)
@json_option
def diff(earlier: str, later: str | None, as_json: bool) -> None:
    """List what was accepted, corrected or withdrawn after EARLIER, up to LATER or to now."""

    async def look_up(client: Client) -> list[Acceptance]:
        return [each async for each in client.log.acceptances(as_of=later, since=earlier)]

    changes = with_client(look_up)
    if as_json:
        echo_json(*changes)
    else:
        rows = [(each.change, *_row(each)) for each in changes]
        echo_table(("CHANGE", *_HEADER), rows, "Nothing changed.")


def _row(each: Acceptance) -> tuple[object, ...]:
    return each.baseline, each.requester, each.id, each.revision, each.index, f"{each.at:%F %T %Z}"
