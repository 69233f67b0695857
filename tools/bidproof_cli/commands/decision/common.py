"""What the commands that change a decision have in common."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import click

from bidproof.client.client import Client
from bidproof.decisions.views import Decision
from bidproof.errors import BidproofError, Conflict
from bidproof_cli.common.connection import with_client
from bidproof_cli.output.decision_report import next_steps, standing, what_it_holds
from bidproof_cli.output.terminal import echo_json, echo_lines

_SETTLING_SECONDS = 10
_POLL_SECONDS = 0.1

revision_option = click.option(
    "--revision",
    type=click.IntRange(1),
    metavar="N",
    help="The revision that you read. Needed only once the decision has been patched.",
)
key_option = click.option(
    "--key", metavar="KEY", help="For scripts: a repeat with the same key changes nothing."
)
evidence_option = click.option(
    "--evidence", metavar="TEXT", multiple=True, help="A source, such as a link. Repeatable."
)


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


async def as_read(
    client: Client,
    write: Callable[..., Awaitable[Decision]],
    id: str,
    revision: int | None,
    **fields: Any,
) -> Decision:
    """Write to the revision that the person has read.

    Only while there is just one does that go without saying. To look up the latest would be to
    answer a question that they may never have seen.
    """
    try:
        return await write(id, expected_revision=revision or 1, **fields)
    except Conflict:
        if revision or (latest := (await client.decisions.get(id)).revision) == 1:
            raise
    raise Conflict(
        f"{id} has been patched. Read it with `bidproof decision show {id}`, "
        f"then add --revision {latest}"
    )


def change(action: Callable[[Client], Awaitable[Decision]], as_json: bool) -> None:
    """Change a decision, and tell where it and its task now stand."""

    async def changed(client: Client) -> tuple[Decision, str | None]:
        decision = await action(client)
        return decision, await task_status(client, decision)

    decision, status = with_client(changed)
    if as_json:
        echo_json(decision)
    else:
        task = [f"The task {decision.task} is {status}."] if status else what_it_holds(decision)
        echo_lines([f"{decision.id} is {standing(decision)}.", *task, *next_steps(decision)])


async def task_status(client: Client, decision: Decision) -> str | None:
    """Wait until the ledger has carried out an accepted review, so that the market may stop."""
    work = decision.dispute or decision.approval
    if not (work and decision.task and decision.status == "accepted"):
        return None
    with suppress(BidproofError, TimeoutError):  # the review stands, and will be carried out
        async with asyncio.timeout(_SETTLING_SECONDS):
            while True:
                task = await client.get(decision.task)
                is_waiting = task.status == "disputed" or task.awaits_approval
                if not is_waiting or task.revision != work.task_revision:
                    return task.status
                await asyncio.sleep(_POLL_SECONDS)
    return None
