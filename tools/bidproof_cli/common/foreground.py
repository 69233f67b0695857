"""What the commands that run until they are stopped have in common."""

import asyncio
import gc
import os
import signal
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
import uvloop

from bidproof.errors import BidproofError
from bidproof_cli.common.options import F, stacked
from bidproof_cli.output.terminal import say

if TYPE_CHECKING:
    from bidproof_local.forks.servers import ForkServers

T = TypeVar("T")

_OBJECTS_PER_COLLECTION = 50_000

TARGET = click.Path(exists=True, dir_okay=False, path_type=Path)


def agent_options(*, required: bool) -> Callable[[F], F]:
    targets = click.option(
        "--agents",
        "targets",
        type=TARGET,
        metavar="TARGET",
        multiple=True,
        required=required,
        help="A .toml file of agents, or a .py file that defines `agent`. May be repeated.",
    )
    copies = click.option(
        "--copies",
        type=click.IntRange(1, 100),
        default=3,
        show_default=True,
        help="How many agents to start from each .py file.",
    )
    transcripts = click.option(
        "--transcripts",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="FOLDER",
        expose_value=False,
        callback=_keep_transcripts,
        help="Keep every prompt and reply of the agents' models in this folder.",
    )
    return stacked(targets, copies, transcripts)


def _keep_transcripts(context: click.Context, option: click.Parameter, folder: Path | None) -> None:
    if folder:  # the agents' processes inherit it
        os.environ["BIDPROOF_TRANSCRIPTS"] = str(folder.absolute())


def require_services() -> None:
    """Only the services' processes import it, where its lack would look like a crash."""
    if find_spec("asyncpg") is None:
        raise ModuleNotFoundError("No module named 'asyncpg'", name="asyncpg")


def command_forks() -> "ForkServers":
    """The command's fork servers, which end with it. `main` may have started them already."""
    from bidproof_local.forks.servers import ForkServers, fork_servers  # no agent needs these

    context = click.get_current_context()
    return context.find_object(ForkServers) or context.with_resource(fork_servers())


def say_notes(error: BidproofError) -> None:
    say(*getattr(error, "__notes__", ()))


@contextmanager
def quoting_logs() -> Iterator[None]:
    """Show the log lines that an error carries, ahead of the one line that ends the command."""
    try:
        yield
    except BidproofError as error:
        say_notes(error)
        raise


def until_signalled(
    work: Coroutine[Any, Any, T],
    *,
    finish: asyncio.Event | None = None,
    new_loop: Callable[[], asyncio.AbstractEventLoop] = uvloop.new_event_loop,
) -> T | signal.Signals:
    """Run the work to its end, or cancel it on a signal and return the signal.

    With `finish`, the first signal only sets that event, and it takes a second to cancel.
    """

    async def main() -> T | signal.Signals:
        working = asyncio.create_task(work)
        received: list[signal.Signals] = []

        def on_signal(number: signal.Signals) -> None:
            received.append(number)
            if finish is None or finish.is_set():
                working.cancel()
            else:
                finish.set()

        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, on_signal, number)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            loop.add_signal_handler(signal.SIGHUP, on_signal, signal.SIGHUP)
        await asyncio.wait([working])
        return received[0] if working.cancelled() else working.result()

    # Messages come and go by the thousand and form few cycles, so looking for those seldom pays.
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    with asyncio.Runner(loop_factory=new_loop) as runner:
        return runner.run(main())
