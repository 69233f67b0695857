"""What is known of a handler before it runs."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from bidproof_executor.builds.dependencies import States
from bidproof_executor.builds.watch import Place


@dataclass(eq=False)
class Source:
    # A hash of its code and settings.
    code: str
    # What it has loaded or read so far.
    states: States = field(default_factory=dict)
    # Files in here are known by their relative paths, so that the folder can be moved or copied.
    folder: Path | None = None
    # Files that it may read or write unseen.
    unwatched: set[str] = field(default_factory=set)
    # Files that it has written already, and those that it reads only if they exist.
    written: set[str] = field(default_factory=set)
    probed: set[Path] = field(default_factory=set)
    # Whether it runs in this process, and if so, which lines are its own.
    covers: Callable[[Place], bool] | None = None
    imports_by_name: bool = False
    # Whether its code spells out this folder's path, and so will not follow the folder.
    spells: Callable[[Path], bool] = lambda folder: False

    is_fixed = True
    # It knows that it needs a refresh.
    is_outdated = False

    def refresh(self) -> None:
        """Look again, if the handler loads its code anew as it goes."""

    def before_run(self) -> None:
        pass

    def after_run(self) -> None:
        pass

    def close(self) -> None:
        pass


def spelled_in(texts: set[str]) -> Callable[[Path], bool]:
    paths = [text for text in texts if text.startswith(os.sep)]
    paths += [os.environ[text] for text in texts.intersection(os.environ) if text != "PATH"]
    return lambda folder: any(f"{path}{os.sep}".startswith(f"{folder}{os.sep}") for path in paths)
