"""`bidproof agent`: the executor of one agent."""

import asyncio
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import structlog

from bidproof.agent.agent import Agent
from bidproof.common import logs
from bidproof.protocol.credentials import Credentials
from bidproof.transport.settings import find_nats_url
from bidproof_cli.common.foreground import TARGET, until_signalled
from bidproof_executor import serve
from bidproof_executor.handlers.processes.groups import end_descendants_at_exit
from bidproof_executor.loader import load_agent

_EXIT_SECONDS = 2
_JOIN_SECONDS = 5
_ADVICE = (
    "Still trying. Check that the market runs (`bidproof dev` needs --listen for other machines), "
    "that BIDPROOF_NATS_URL has its name and port, and that no firewall is in the way"
)


@click.command()
@click.argument("target", type=TARGET)
@click.option(
    "--creds",
    type=click.Path(path_type=Path),
    envvar="BIDPROOF_CREDS",
    required=True,
    help="The agent's credentials, from `bidproof enroll`.",
)
@click.option("--slots", type=click.IntRange(1, 100_000), help="How many jobs to run at once.")
@click.option(
    "--table", metavar="NAME", help="Which agent of a .toml file, if not the credentials' name."
)
def agent(target: Path, creds: Path, slots: int | None, table: str | None) -> None:
    """Run the `agent` of a .py file, or the agent of a .toml file that the credentials name.

    On SIGTERM or Ctrl-C it takes no more work, and exits when it has finished what it holds.
    A second signal abandons that work to other agents.
    BIDPROOF_HEALTH_ADDRESS, as host:port, serves /healthz and /readyz.
    """
    logs.configure()
    finish = asyncio.Event()
    name = Credentials.read(creds).name
    end_descendants_at_exit()
    loaded = load_agent(target, table or name)
    with _health_checks(name) as on_heartbeat:
        serving = _serve(loaded, creds, slots, finish, on_heartbeat)
        # Handlers get the standard loop, as uvloop refuses many options of a subprocess.
        outcome = until_signalled(serving, finish=finish, new_loop=asyncio.new_event_loop)
    if isinstance(outcome, signal.Signals):
        _exit_soon(128 + outcome)


async def _serve(
    loaded: Agent,
    creds: Path,
    slots: int | None,
    finish: asyncio.Event,
    on_heartbeat: Callable[[float], None] | None,
) -> None:
    """An agent waits for its market without end, so a wrong address would look like a hang."""
    has_joined = threading.Event()

    def note_heartbeat(seconds: float) -> None:
        has_joined.set()
        if on_heartbeat:
            on_heartbeat(seconds)

    def warn() -> None:
        if not has_joined.is_set():
            # A URL may hold a password.
            url = re.sub(r"[^/,]*@", "", find_nats_url())
            structlog.get_logger().warning("market_not_reached", url=url, advice=_ADVICE)

    asyncio.get_running_loop().call_later(_JOIN_SECONDS, warn)
    await serve(loaded, creds=creds, slots=slots, stop=finish, on_heartbeat=note_heartbeat)


def _exit_soon(status: int) -> None:
    """On its way out, Python would wait for the processes and threads of abandoned work."""
    deadline = threading.Timer(_EXIT_SECONDS, os._exit, [status])
    deadline.daemon = True
    deadline.start()
    sys.exit(status)


@contextmanager
def _health_checks(name: str) -> Iterator[Callable[[float], None] | None]:
    if not (address := os.environ.get("BIDPROOF_HEALTH_ADDRESS")):
        yield None
        return
    from bidproof.runtime.health.server import (
        serving_health,  # with Prometheus, which is slow to import
    )
    from bidproof_executor.vitals import AgentVitals

    vitals = AgentVitals(name)
    with serving_health(address, [vitals]):
        yield vitals.on_heartbeat
