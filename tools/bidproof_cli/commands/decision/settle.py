"""From the response to the archive receipt."""

import sys
from itertools import islice
from typing import Any

import click

from bidproof.batch.field_cells import typed_value
from bidproof.client.client import Client
from bidproof.common.text import counted
from bidproof.decisions.views import Decision, LeadingAccepted, ResponseView
from bidproof.errors import Conflict, Invalid
from bidproof.protocol.fields import with_values
from bidproof.protocol.limits import MAX_PAGE_ITEMS
from bidproof.protocol.replies import Problem
from bidproof.sheets.json_rows import parse_json
from bidproof_cli.commands.decision.common import (
    as_read,
    change,
    evidence_option,
    given,
    key_option,
    revision_option,
    task_status,
)
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.documents import read_json
from bidproof_cli.common.options import json_option
from bidproof_cli.output.terminal import echo_json, echo_lines

EXIT_SOME_REFUSED = 1


@click.command()
@click.argument("id")
@click.argument("option", required=False)
@click.option("--text", metavar="TEXT", help="Your own words, with an option or in place of one.")
@click.option("--output", metavar="JSON|@FILE", help="In a dispute: the right output.")
@click.option(
    "--field",
    "typed_fields",
    metavar="POINTER=VALUE",
    multiple=True,
    help="In a dispute about fields: the right value. Give it for each.",
)
@click.option("--accept", is_flag=True, help="Accept it at once, which settles a dispute.")
@revision_option
@key_option
@json_option
def respond(
    id: str,
    option: str | None,
    text: str | None,
    output: str | None,
    typed_fields: tuple[str, ...],
    accept: bool,
    revision: int | None,
    key: str | None,
    as_json: bool,
) -> None:
    """Answer with an option, a text, or the right output."""
    if option is None and text is None and output is None and not typed_fields:
        raise click.UsageError("give an OPTION, --text, --output or --field")
    fields = given(option_id=option, text=text, idempotency_key=key)
    if output is not None and typed_fields:
        raise click.UsageError("give --output or --field, not both")
    if output is not None:
        fields["output"] = _output(output)

    async def responded(client: Client) -> Decision:
        if typed_fields:
            fields["output"] = _with_fields(await client.decisions.get(id), typed_fields)
        write = client.decisions.respond_and_accept if accept else client.decisions.respond
        return await as_read(client, write, id, revision, **fields)

    change(responded, as_json)


def _with_fields(decision: Decision, typed_fields: tuple[str, ...]) -> Any:
    if not (dispute := decision.dispute) or not dispute.fields:
        raise Invalid(f"{decision.id} is not a dispute about fields")
    contested = {each.pointer: each for each in dispute.fields}
    values = {}
    for typed in typed_fields:
        typed = "/" + typed.removeprefix("/")
        if not (pointer := max((p for p in contested if typed.startswith(f"{p}=")), default="")):
            open_fields = ", ".join(contested)
            raise Invalid(f"--field {typed} must be POINTER=VALUE; the contested are {open_fields}")
        values[pointer] = typed_value(contested[pointer], typed[len(pointer) + 1 :])
    if lacking := [pointer for pointer in contested if pointer not in values]:
        raise Invalid(f"give a --field for {', '.join(lacking)} too")
    return with_values(dispute.draft, dispute.fields, [values[pointer] for pointer in contested])


def _output(typed: str) -> Any:
    if typed.startswith("@"):
        return read_json(typed[1:])
    try:
        return parse_json(typed)
    except Invalid as error:
        raise Invalid(f"--output: {error}. A text needs its quotes, as in '\"billing\"'") from None


@click.command()
@click.argument("id")
@click.argument("verdict", type=click.Choice(["accept", "reconsider"]))
@click.option("--reason", metavar="TEXT", required=True)
@click.option("--impact", metavar="TEXT", help="What follows from it.")
@click.option("--plan", "execution_plan", metavar="TEXT", help="How it will be carried out.")
@click.option(
    "--response",
    "response_id",
    metavar="ID",
    help="The response that you read. Needed if it is another's, and not the first.",
)
@key_option
@json_option
def review(id: str, response_id: str | None, key: str | None, as_json: bool, **form: Any) -> None:
    """Accept the response, or send it back."""

    async def reviewed(client: Client) -> Decision:
        decision = await client.decisions.get(id)
        read = response_id
        if read is None and decision.response:
            read = await _surely_read(client, id, decision.response)
        # A patch puts a response beyond review, so to name the response is to name the revision.
        fields = given(**form, response_id=read, idempotency_key=key)
        return await client.decisions.review(id, expected_revision=decision.revision, **fields)

    change(reviewed, as_json)


async def _surely_read(client: Client, id: str, latest: ResponseView) -> str:
    if latest.by != client.name:
        history = await client.decisions.history(id)
        if sum(entry.kind == "submission" for entry in history) > 1:
            raise Conflict(
                f"{id} has had several responses. Read the latest with "
                f"`bidproof decision show {id}`, then add --response {latest.id}"
            )
    return latest.id


@click.command()
@click.argument("ids", nargs=-1)
@click.option("--submission", metavar="NAME", help="All the waiting disputes of this submission.")
@click.option("--all", "everything", is_flag=True, help="All the waiting disputes.")
@json_option
def accept_leading(
    ids: tuple[str, ...], submission: str | None, everything: bool, as_json: bool
) -> None:
    """Settle many disputes by their leading answers.

    These count as no known answers. Exits with 1 if any is refused, as one with no leader is.
    """
    if [bool(ids), submission is not None, everything].count(True) != 1:
        raise click.UsageError("give one of IDS, --submission and --all")

    async def settle(client: Client) -> LeadingAccepted:
        decisions = client.decisions
        accepted: list[str] = []
        refused: dict[str, Problem] = {}
        # No patch can change a dispute's results or which of them leads, so any revision will do.
        if ids:
            revisions = {id: (await decisions.get(id)).revision for id in ids}
        else:
            waiting = decisions.all(**given(attention=True, submission=submission))
            revisions = {each.id: each.revision async for each in waiting if each.is_dispute}
        left = iter(revisions.items())
        while some := dict(islice(left, MAX_PAGE_ITEMS)):
            reply = await decisions.accept_leading(some)
            accepted += reply.accepted
            refused |= reply.refused
        if accepted:
            await task_status(client, await decisions.get(accepted[-1]))
        return LeadingAccepted(accepted=accepted, refused=refused)

    done = with_client(settle)
    if as_json:
        echo_json(done)
    elif submission is not None and not (done.accepted or done.refused):
        echo_lines([f"No dispute waits in a submission named {submission!r}."])
    else:
        left = [f"Left {id}: {problem.message}" for id, problem in done.refused.items()]
        echo_lines([f"Settled {counted(len(done.accepted), 'dispute')}.", *left])
    if done.refused:
        sys.exit(EXIT_SOME_REFUSED)


@click.command()
@click.argument("id")
@click.option("--conclusion", metavar="TEXT", required=True)
@click.option("--handoff", metavar="TEXT", help="Who does what next.")
@evidence_option
@revision_option
@key_option
@json_option
def complete(
    id: str,
    evidence: tuple[str, ...],
    revision: int | None,
    key: str | None,
    as_json: bool,
    **form: Any,
) -> None:
    """Close a reviewed decision and its consultation."""
    fields = given(**form, evidence=list(evidence), idempotency_key=key)
    change(
        lambda client: as_read(client, client.decisions.complete, id, revision, **fields), as_json
    )


@click.command()
@click.argument("id")
@click.option("--thread", metavar="ID", required=True, help="The thread that you archived.")
@evidence_option
@key_option
@json_option
def archive(
    id: str, thread: str, evidence: tuple[str, ...], key: str | None, as_json: bool
) -> None:
    """Record that a completed decision's thread is archived."""
    fields = given(thread_id=thread, evidence=list(evidence), idempotency_key=key)

    async def archived(client: Client) -> Decision:
        final = (await client.decisions.get(id)).revision
        return await client.decisions.archive(id, expected_revision=final, **fields)

    change(archived, as_json)
