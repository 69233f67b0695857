"""`bidproof token`: bearer tokens for the HTTP API."""

import re
from datetime import UTC, datetime

import click

from bidproof.common.text import json_line
from bidproof.protocol.tokens import DAY_SECONDS, ID_CHARS, Token, digest
from bidproof_cli.common.connection import with_client
from bidproof_cli.common.options import json_option
from bidproof_cli.output.terminal import echo_table

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": DAY_SECONDS}
_DEFAULT_SECONDS = 30 * DAY_SECONDS


def _seconds(_: click.Context, __: click.Parameter, given: str | None) -> int | None:
    if given is None:
        return None
    if not (duration := re.fullmatch(r"([1-9][0-9]{0,8})([smhd])", given)):
        raise click.BadParameter("give a number and a unit, as in 90s, 15m, 12h or 30d")
    seconds = int(duration[1]) * _UNIT_SECONDS[duration[2]]
    if seconds > 366 * DAY_SECONDS:
        raise click.BadParameter("a token lasts at most 366d")
    return seconds


@click.command()
@click.argument("name", required=False)
@click.option(
    "--expires", "seconds", metavar="TIME", callback=_seconds, help="As in 12h.  [default: 30d]"
)
@click.option("--list", "listing", is_flag=True, help="List the tokens that are still good.")
@click.option("--revoke", metavar="ID", help="Take back a token, given its id or the token itself.")
@json_option
def token(
    name: str | None, seconds: int | None, listing: bool, revoke: str | None, as_json: bool
) -> None:
    """Print a bearer token with your rights or, for an admin, those of NAME.

    Only its SHA-256 is stored, so it cannot be shown again.
    """
    if revoke is not None:
        if name or seconds or listing:
            raise click.UsageError("--revoke takes no NAME, --expires or --list")
        with_client(lambda client: client.tokens.revoke(revoke))
        click.echo("Revoked.", err=True)
    elif listing:
        if seconds:
            raise click.UsageError("--list takes no --expires")
        held = with_client(lambda client: client.tokens.list())
        _show([each for each in held if name in (None, each.principal)], as_json)
    else:
        lifetime = seconds or _DEFAULT_SECONDS
        secret = with_client(lambda client: client.tokens.issue(name, seconds=lifetime))
        click.echo(
            json_line({"id": digest(secret)[:ID_CHARS], "token": secret}) if as_json else secret
        )


def _show(tokens: list[Token], as_json: bool) -> None:
    rows = [(each.id, each.principal, _moment(each.expires_at)) for each in tokens]
    if as_json:
        for id, principal, expires_at in rows:
            click.echo(json_line({"id": id, "principal": principal, "expires_at": expires_at}))
    else:
        echo_table(("ID", "PRINCIPAL", "EXPIRES"), rows, "There are no tokens.")


def _moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
