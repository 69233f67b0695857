import shlex
from pathlib import Path
from typing import get_args

import click

from bidproof.common.text import printable
from bidproof.errors import SetupError
from bidproof.protocol.principals import Role
from bidproof_cli.common.connection import with_client


def _scores(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    scores = {}
    for each in given:
        capability, has_score, score = each.partition("=")
        try:
            scores[capability] = float(score) if has_score else 1.0
        except ValueError:
            raise click.BadParameter(f"in {each!r}, the score is not a number") from None
    return scores


@click.command()
@click.argument("name")
@click.option("--role", type=click.Choice(get_args(Role)), required=True)
@click.option(
    "--capability",
    "capabilities",
    metavar="CAP[=SCORE]",
    multiple=True,
    callback=_scores,
    help="What an agent may do, with a score from 0 to 1. Repeatable.",
)
@click.option("--owner", metavar="NAME", help="Who answers for it. Required for an agent.")
@click.option("--family", metavar="NAME", help="The model or program that an agent is built on.")
@click.option("--pool", "pools", metavar="NAME", multiple=True, help="A pool to join. Repeatable.")
@click.option(
    "--public-key", metavar="KEY", help="From `bidproof creds new`. --out then gets only the JWT."
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="Where to write the credentials.",
)
def enroll(
    name: str,
    role: Role,
    capabilities: dict[str, float],
    owner: str | None,
    family: str | None,
    pools: tuple[str, ...],
    public_key: str | None,
    out: Path,
) -> None:
    """Register a principal and write its credentials.

    If the file already holds NAME's credentials, the registration is replaced and the key is kept.
    """
    if role == "agent" and owner is None:
        raise click.UsageError("an agent needs --owner: agents of one owner never check each other")
    try:
        with_client(
            lambda client: client.enroll(
                name,
                role,
                out,
                owner=owner,
                capabilities=capabilities,
                family=family,
                pools=pools,
                public_key=public_key,
            )
        )
    except OSError as error:
        raise SetupError(f"--out {out} cannot be written: {error.strerror}") from None
    creds = shlex.quote(str(out))
    if public_key:
        next_step = f"Send it {creds}, for `bidproof creds complete`"
    elif role != "agent":
        next_step = f"Act as it with BIDPROOF_CREDS={creds}"
    elif capabilities:
        next_step = f"Start it with: bidproof agent TARGET --creds {creds}"
    else:
        next_step = "It can be a consultant, but gets no task until enrolled with --capability"
    click.echo(printable(f"Enrolled {name} as {role}. {next_step}"))
