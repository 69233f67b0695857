"""Asking a consultant, and giving it the facts that it asks for."""

import asyncio
import sys
from contextlib import suppress

import click

from bidproof.client.client import Client
from bidproof.common.text import json_line
from bidproof.decisions.views import Decision, Thread, ThreadMessage
from bidproof.protocol.tokens import DAY_SECONDS
from bidproof_cli.commands.decision.common import evidence_option, given, key_option
from bidproof_cli.commands.decision.read import limit_option, listed
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.options import json_option
from bidproof_cli.output.decision_report import conversation, fact_lines, outcome
from bidproof_cli.output.format import when
from bidproof_cli.output.terminal import echo_json, echo_lines, echo_table

EXIT_NO_REPLY = 1
_POLL_SECONDS = 0.25


@click.command()
@click.argument("id")
@click.argument("consultant")
@click.option("--thread", metavar="ID", help="Names the conversation. Default: the decision's id.")
@key_option
@json_option
def bind(id: str, consultant: str, thread: str | None, key: str | None, as_json: bool) -> None:
    """Give a decision its consulting agent, once and for good."""
    thread_id = id if thread is None else thread
    fields = given(consultant=consultant, thread_id=thread_id, idempotency_key=key)

    async def bound(client: Client) -> Decision:
        latest = (await client.decisions.get(id)).revision  # a binding answers no question
        return await client.decisions.bind(id, expected_revision=latest, **fields)

    decision = with_client(bound)
    if as_json:
        echo_json(decision)
    else:
        told = f"{consultant} consults on {id}, in thread {thread_id}."
        echo_lines([told, "Next:", f"  bidproof decision ask {id} TEXT"])


@click.command()
@click.argument("id")
@click.argument("text")
@click.option(
    "--wait",
    type=click.FloatRange(0, DAY_SECONDS),
    default=120,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for the reply. 0 only queues the message.",
)
@key_option
@json_option
def ask(id: str, text: str, wait: float, key: str | None, as_json: bool) -> None:
    """Ask the consultant, and wait for its reply.

    Exits with 1 if none comes. A message that is not finished stays in the thread.
    """

    async def asked(client: Client) -> tuple[ThreadMessage, Thread | None]:
        message = await client.decisions.consult(id, text, **given(client_key=key))
        thread = None
        with suppress(TimeoutError):
            async with asyncio.timeout(wait):
                while wait and message.status in ("queued", "claimed"):
                    await asyncio.sleep(_POLL_SECONDS)
                    thread = await client.decisions.consultation(id)
                    message = next(each for each in thread.messages if each.id == message.id)
        return message, thread

    message, thread = with_client(asked)
    if as_json:
        echo_json(message)
    else:
        unanswered = [fact for fact in thread.facts if fact.answer is None] if thread else []
        waiting = f"{message.id} is {message.status}; see `bidproof decision thread {id}` later."
        echo_lines(outcome(message) or [waiting])
        for fact in unanswered:
            echo_lines(["", *fact_lines(fact)])
    if wait and message.reply is None:
        sys.exit(EXIT_NO_REPLY)


@click.command()
@click.argument("id")
@json_option
def thread(id: str, as_json: bool) -> None:
    """Show the consultation, with its requests for facts."""
    consultation = with_client(lambda client: client.decisions.consultation(id))
    if as_json:
        echo_json(consultation)
    else:
        echo_lines(conversation(consultation))


@click.command()
@click.argument("id")
@click.argument("message")
@click.argument("action", type=click.Choice(["retry", "abandon"]))
@json_option
def resolve(id: str, message: str, action: str, as_json: bool) -> None:
    """Retry an uncertain message, or abandon an unfinished one."""
    resolved = with_client(lambda client: client.decisions.resolve_message(id, message, action))
    if as_json:
        echo_json(resolved)
    else:
        echo_lines([f"{resolved.id} is {resolved.status}."])


@click.command()
@click.argument("id")
@click.argument("fact")
@click.argument("text")
@evidence_option
@json_option
def answer(id: str, fact: str, text: str, evidence: tuple[str, ...], as_json: bool) -> None:
    """Answer a request for facts, with evidence."""
    if not evidence:
        raise click.UsageError("an answer needs --evidence: where the fact comes from")
    answered = with_client(lambda client: client.decisions.answer_facts(id, fact, text, evidence))
    if as_json:
        echo_json(answered)
    else:
        echo_lines(
            [f"Answered. The consultant's reply will be in `bidproof decision thread {id}`."]
        )


@click.command("request-facts")
@click.argument("id")
@click.argument("question")
@key_option
@json_option
def request_facts(id: str, question: str, key: str | None, as_json: bool) -> None:
    """As the consultant, ask the people for a fact."""
    fields = given(client_key=key)
    fact = with_client(lambda client: client.decisions.request_facts(id, question, **fields))
    if as_json:
        echo_json(fact)
    else:
        echo_lines(fact_lines(fact))


@click.command()
@click.argument("id")
@click.option("--days", type=click.FloatRange(0, 366, min_open=True), default=7, show_default=True)
@json_option
def credential(id: str, days: float, as_json: bool) -> None:
    """Print an HTTP token for the consultant, ending its last."""
    token = with_client(lambda client: client.decisions.credential(id, seconds=days * DAY_SECONDS))
    click.echo(json_line({"token": token}) if as_json else token)


@click.command()
@limit_option
@json_option
def bindings(limit: int | None, as_json: bool) -> None:
    """List who consults on what."""
    found = listed(lambda client: client.decisions.bindings, "bindings", limit, as_json)
    if as_json:
        echo_json(*found)
    else:
        rows = [(b.decision_id, b.consultant, b.thread_id, when(b.at)) for b in found]
        echo_table(("DECISION", "CONSULTANT", "THREAD", "SINCE"), rows, "No bindings yet.")
