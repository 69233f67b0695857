"""What an agent offers, which Python code it is made of, and whether it loads at all.

It is loaded in a process of its own, so nothing that it imports, prints or starts stays.
"""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from sysconfig import get_path
from typing import BinaryIO

from bidproof.common.quick_imports import quick_imports
from bidproof.errors import BidproofError, SetupError
from bidproof.protocol.base import Message
from bidproof.protocol.json_values import sha256
from bidproof_local.forks.client import ForkServer
from bidproof_local.process import PYTHON

_LINES_QUOTED = 12


class Program(Message):
    prices: dict[str, int | None]
    review_prices: dict[str, int | None]
    source_hash: str
    # By capability, as the agent will offer them.
    builds: dict[str, str]
    is_first_build: dict[str, bool]


def inspect(
    target: Path, name: str = "", creds: Path | None = None, *, forks: ForkServer | None = None
) -> Program:
    """Load the agent of a `.py` file, or the one of this name in a `.toml` file.

    `creds` is where its credentials are or will be. Without them, it is an agent that never ran.
    """
    argv: list[str | Path] = [__name__, target, name, creds or ""]
    answer, said = _in_fork(argv, forks) if forks else _in_new_process(argv)
    if answer:
        return Program.from_json(answer)
    lines = said.decode(errors="replace").splitlines()
    *earlier, last = lines or [f"{target} exited while it was being loaded"]
    error = SetupError(last)
    for line in earlier[-_LINES_QUOTED:]:
        error.add_note(line)
    raise error


def _in_new_process(argv: Sequence[str | Path]) -> tuple[bytes, bytes]:
    loader = subprocess.run([*PYTHON, "-m", *argv], stdin=subprocess.DEVNULL, capture_output=True)
    return loader.stdout, loader.stderr


def _in_fork(argv: Sequence[str | Path], forks: ForkServer) -> tuple[bytes, bytes]:
    with _in_memory() as nothing, _in_memory() as answer, _in_memory() as said:
        streams = [each.fileno() for each in (nothing, answer, said)]
        forks.request("loading", argv, streams, os.environ).wait()
        answer.seek(0)
        said.seek(0)
        return answer.read(), said.read()


def _in_memory() -> BinaryIO:
    return os.fdopen(os.memfd_create("stream"), "rb")


def _load(target: Path, name: str, creds: str) -> Program:
    with quick_imports():
        from bidproof_executor.handlers.processes.groups import end_descendants_at_exit
        from bidproof_executor.held.database import folder_of
        from bidproof_executor.held.keeper import next_quotes
        from bidproof_executor.loader import load_agent
        from bidproof_executor.user_code.sources import with_their_imports

    end_descendants_at_exit()  # or one that the file starts would hold our output open
    agent = load_agent(target, name)
    prices = {
        capability: None if capability in agent.bidders else skill.quote.price
        for capability, skill in agent.skills.items()
    }
    review_prices = {name: skill.quote.review_price for name, skill in agent.reviewers.items()}
    program = {target} if target.suffix == ".py" else set()
    sources = with_their_imports({*program, *_local_modules()}, target.resolve().parent)
    hashes = sorted(sha256(source.read_bytes()) for source in sources)
    quotes = next_quotes(agent, folder_of(Path(creds)) if creds else None)
    return Program(
        prices=prices,
        review_prices=review_prices,
        source_hash=sha256("".join(hashes).encode()),
        builds={name: quote.build or "" for name, quote in quotes.items()},
        is_first_build={name: quote.is_first_build for name, quote in quotes.items()},
    )


def _local_modules() -> Iterator[Path]:
    """The loaded modules that are the user's own: not Python's, a package's or bidproof's."""
    library = get_path("stdlib") + os.sep
    for name, module in list(sys.modules.items()):
        file = str(getattr(module, "__file__", None) or "")
        installed = "/site-packages/" in file or "/dist-packages/" in file
        ours = name.startswith(("bidproof", "__main__", "__mp_main__"))
        standard = file.startswith(library) or name == "sitecustomize"
        if not (installed or ours or standard) and file.endswith(".py") and Path(file).is_file():
            yield Path(file)


def _main() -> None:
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as answer:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        try:
            answer.write(_load(Path(sys.argv[1]), sys.argv[2], sys.argv[3]).to_json())
        except BidproofError as error:
            print(error, flush=True)
    os._exit(0)  # without waiting for any thread that the file started


if __name__ == "__main__":
    _main()
