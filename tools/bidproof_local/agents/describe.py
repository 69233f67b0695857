"""What an agent offers, which Python code it is made of, and whether it loads at all.

It is loaded in a process of its own, so nothing that it imports, prints or starts stays.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from sysconfig import get_path

from bidproof.common.quick_imports import quick_imports
from bidproof.errors import BidproofError, SetupError
from bidproof.protocol.base import Message
from bidproof.protocol.json_values import sha256

_LINES_QUOTED = 12


class Program(Message):
    prices: dict[str, int | None]
    review_prices: dict[str, int | None]
    source_hash: str
    # By capability, as the agent will offer them.
    builds: dict[str, str]
    is_first_build: dict[str, bool]


def inspect(target: Path, name: str = "", creds: Path | None = None) -> Program:
    """Load the agent of a `.py` file, or the one of this name in a `.toml` file.

    `creds` is where its credentials are or will be. Without them, it is an agent that never ran.
    """
    loader = subprocess.run(
        [sys.executable, "-P", "-m", __name__, target, name, creds or ""],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if loader.stdout:
        return Program.from_json(loader.stdout)
    *earlier, last = loader.stderr.splitlines() or [f"{target} exited while it was being loaded"]
    error = SetupError(last)
    for line in earlier[-_LINES_QUOTED:]:
        error.add_note(line)
    raise error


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
    for name, module in list(sys.modules.items()):
        file = Path(getattr(module, "__file__", None) or "")
        installed = {"site-packages", "dist-packages"} & set(file.parts)
        standard = file.is_relative_to(get_path("stdlib")) or name == "sitecustomize"
        ours = name.startswith(("bidproof", "__main__"))
        if file.suffix == ".py" and file.is_file() and not (installed or standard or ours):
            yield file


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
