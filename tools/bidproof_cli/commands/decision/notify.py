"""The outbox of notifications, and the webhook that they go to."""

from typing import Any, get_args

import click

from bidproof.common.table import aligned
from bidproof.common.text import json_line
from bidproof.decisions.views import NotificationStatus
from bidproof_cli.commands.decision.read import limit_option, listed
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.documents import read_text
from bidproof_cli.common.options import json_option
from bidproof_cli.output.format import when
from bidproof_cli.output.terminal import echo_json, echo_lines, echo_table

_HEADER = ("NOTIFICATION", "AT", "DECISION", "EVENT", "STATUS", "ATTEMPTS", "ERROR")


@click.command()
@json_option
def state(as_json: bool) -> None:
    """Tell whether anything waits, and how the queue is doing."""
    now = with_client(lambda client: client.decisions.state())
    if as_json:
        echo_json(now)
        return
    queue = now.queue
    counts = ", ".join(f"{count:,} {status}" for status, count in now.counts.items() if count)
    oldest = f" (since {when(queue.oldest_pending_at)})" if queue.oldest_pending_at else ""
    sending = (
        f"{queue.pending:,} pending{oldest}, {queue.unconfirmed:,} started but unconfirmed, "
        f"{queue.cancelled:,} cancelled, {queue.failed:,} failed"
    )
    attention = "yes: `bidproof decision show`" if now.attention else "no"
    rows = [("attention", attention), ("decisions", counts or "none"), ("notifications", sending)]
    echo_lines(aligned(rows))


@click.command()
@click.option("--status", type=click.Choice(get_args(NotificationStatus)))
@click.option("--decision", "decision_id", metavar="ID", help="Only those about this decision.")
@limit_option
@json_option
def notifications(limit: int | None, as_json: bool, **query: Any) -> None:
    """List the outbox, newest first."""
    found = listed(
        lambda client: client.decisions.notifications, "notifications", limit, as_json, **query
    )
    if as_json:
        echo_json(*found)
    else:
        rows = [
            (n.id, when(n.at), n.decision_id, n.event, n.status, n.attempts, n.error) for n in found
        ]
        echo_table(_HEADER, rows, "No such notifications.")


@click.command()
@click.argument("notification")
@json_option
def acknowledge(notification: str, as_json: bool) -> None:
    """As an admin, end the retries of a notification."""
    with_client(lambda client: client.decisions.acknowledge(notification))
    told = json_line({"id": notification, "status": "acknowledged"})
    echo_lines([told if as_json else f"{notification} is acknowledged."])


@click.command()
@click.argument("url", required=False)
@click.option("--secret-file", metavar="FILE", help="Sign with this secret, not a new one.")
@click.option("--remove", is_flag=True, help="Post nowhere.")
@json_option
def webhook(url: str | None, secret_file: str | None, remove: bool, as_json: bool) -> None:
    """As an admin, show or set where notifications are posted.

    Setting a URL prints the new signing secret, which is never shown again.
    """
    if remove and url is not None:
        raise click.UsageError("give a URL or --remove, not both")
    if secret_file and url is None:
        raise click.UsageError("--secret-file goes with a URL")
    secret = None
    if url is None and not remove:
        url = with_client(lambda client: client.decisions.webhook())
    else:
        own = read_text(secret_file).strip() if secret_file else None
        in_use = with_client(lambda client: client.decisions.set_webhook(url, own))
        secret = None if own else in_use
    if as_json:
        click.echo(json_line({"url": url, "secret": secret}))
    else:
        where = f"Notifications are posted to {url}" if url else "There is no webhook."
        echo_lines([where, *([f"Signing secret, shown only now: {secret}"] if secret else [])])
