"""`bidproof dev`: the whole system in the foreground."""

from pathlib import Path

import click

from bidproof.common import logs
from bidproof.common.text import counted, printable
from bidproof.transport.settings import DeploymentDir
from bidproof_cli.common.foreground import (
    agent_options,
    command_forks,
    quoting_logs,
    say_notes,
    until_signalled,
)
from bidproof_cli.output.terminal import say
from bidproof_local.agents.targets import Lineup, line_up
from bidproof_local.forks.servers import ForkServers
from bidproof_local.market import LocalMarket
from bidproof_local.sharing import open_to_guests


@click.command()
@agent_options(required=False)
def dev(targets: tuple[Path, ...], copies: int) -> None:
    """Run the whole system on this machine, until Ctrl-C.

    Its state is kept in BIDPROOF_DIR (default .bidproof), where the other commands find it.
    A line that starts with `ready` tells when it takes work, and gives the gateway's URL.
    """
    logs.configure("error")
    with quoting_logs():
        forks = command_forks()
        lineup = line_up(targets, copies, forks.agents)
        until_signalled(_keep_running(DeploymentDir.from_environment(), lineup, forks))


async def _keep_running(home: DeploymentDir, lineup: Lineup, forks: ForkServers) -> None:
    async with LocalMarket.running(home, lineup.agents, say, forks) as market:
        url = await market.while_healthy(market.start_gateway())
        for remark in lineup.remarks:
            say(remark)
        agents = counted(len(lineup.agents), "agent")
        where = f"{url} and {market.nats_url}"
        with open_to_guests(home, lineup.agents):
            click.echo(printable(f"ready at {where} with {agents}; logs in {market.logs}"))
            while True:
                failure = await market.failures.get()
                say_notes(failure)
                say(str(failure))
