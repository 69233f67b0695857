"""The agents that `dev` and `run` start."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bidproof.errors import Invalid
from bidproof.values import sha256
from bidproof_cli.targets.python_file import inspect

_MAX_STEM_CHARS = 55


@dataclass(frozen=True)
class LocalAgent:
    name: str
    owner: str
    target: Path
    # By capability. None where the agent prices each task itself.
    prices: Mapping[str, int | None]
    pools: Sequence[str]


@dataclass(frozen=True)
class Lineup:
    agents: Sequence[LocalAgent]
    # Changes with the agents' code, but not with their number or with where the files are.
    definition: str
    remarks: Sequence[str]

    @property
    def pool(self) -> str:
        """The pool of these agents, and of none that is defined otherwise."""
        return _pool_of(self.definition)


def line_up(targets: Sequence[Path], copies: int) -> Lineup:
    by_stem: dict[str, Path] = {}
    for target in targets:
        if target.suffix != ".py":
            raise Invalid(f"{target} is not a .py file that defines `agent`")
        if (stem := _stem(target)) in by_stem:
            raise Invalid(
                f"the agents of {by_stem[stem]} and of {target} would both be named {stem}-1. "
                "Rename one file"
            )
        by_stem[stem] = target

    programs = {stem: inspect(target) for stem, target in by_stem.items()}
    definition = sha256("".join(sorted(each.source_hash for each in programs.values())).encode())
    agents = [
        LocalAgent(name, name, by_stem[stem].absolute(), program.prices, [_pool_of(definition)])
        for stem, program in programs.items()
        for name in (f"{stem}-{number}" for number in range(1, copies + 1))
    ]
    remarks = [
        f"{copies} copies of {target.name}: copies of one program catch faults, "
        "not its own mistakes"
        for target in targets
        if copies > 1
    ]
    return Lineup(agents, definition, remarks)


def _pool_of(definition: str) -> str:
    return f"run-{definition[:12]}"


def _stem(target: Path) -> str:
    """As much of a file's name as a principal's name can hold."""
    stem = re.sub(r"[^a-z0-9_-]+", "-", target.stem.lower())
    return stem.strip("-_")[:_MAX_STEM_CHARS] or "agent"
