"""`bidproof dev`: the whole system in the foreground."""

from contextlib import suppress
from pathlib import Path

import click

from bidproof.common import logs
from bidproof.common.text import counted, printable
from bidproof.errors import Invalid
from bidproof.transport.settings import DeploymentDir
from bidproof_cli.common.foreground import (
    agent_options,
    command_forks,
    quoting_logs,
    require_services,
    say_notes,
    until_signalled,
)
from bidproof_cli.output.terminal import say
from bidproof_local.agents.targets import Lineup, line_up
from bidproof_local.forks.servers import ForkServers
from bidproof_local.joining import how_to_join, what_has_changed
from bidproof_local.listening import Listening
from bidproof_local.market import LocalMarket
from bidproof_local.sharing import open_to_guests

require_services()


@click.command()
@agent_options(required=False)
@click.option(
    "--listen",
    metavar="HOST[:PORT]",
    help="Let other machines join, over TLS, at this name or address of this one.",
)
@click.option(
    "--public-name",
    "public_names",
    metavar="HOST",
    multiple=True,
    help="The name or address that others connect to, if not that of --listen. Repeatable.",
)
def dev(
    targets: tuple[Path, ...], copies: int, listen: str | None, public_names: tuple[str, ...]
) -> None:
    """Run the whole system on this machine, until Ctrl-C.

    Its state is kept in BIDPROOF_DIR (default .bidproof), where the other commands find it.
    A line that starts with `ready` tells when it takes work, and gives the gateway's URL.
    Without --listen, only this machine can reach it.
    """
    logs.configure("error")
    if public_names and listen is None:
        raise Invalid("--public-name goes in the certificate of --listen; give that too")
    listening = None if listen is None else Listening.from_options(listen, public_names)
    with quoting_logs():
        forks = command_forks()
        lineup = line_up(targets, copies, forks.agents)
        until_signalled(_keep_running(DeploymentDir.from_environment(), lineup, forks, listening))


async def _keep_running(
    home: DeploymentDir, lineup: Lineup, forks: ForkServers, listening: Listening | None
) -> None:
    before, authority = Listening.last(home), _authority(home)
    async with LocalMarket.running(home, lineup.agents, say, forks, listening) as market:
        url = await market.while_healthy(market.start_gateway())
        listening = listening and Listening.last(home)  # which has its port
        say(*lineup.remarks, *what_has_changed(home, before, listening))
        if listening:
            if before and authority != _authority(home):
                say(f"{home.ca_file} is new: copy it to the machines that have joined")
            say(*how_to_join(home, listening, lineup))
        agents = counted(len(lineup.agents), "agent")
        where = f"{url} and {market.nats_url}"
        with open_to_guests(home, lineup.agents):
            click.echo(printable(f"ready at {where} with {agents}; logs in {market.logs}"))
            while True:
                failure = await market.failures.get()
                say_notes(failure)
                say(str(failure))


def _authority(home: DeploymentDir) -> bytes | None:
    with suppress(OSError):
        return home.ca_file.read_bytes()
    return None
