"""The agents that `dev` and `run` start."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from bidproof.agent.agent import Agent
from bidproof.batch.offers import local_pool
from bidproof.errors import Invalid
from bidproof.protocol.json_values import canonical, sha256
from bidproof_local.agents.describe import inspect
from bidproof_local.forks.client import ForkServer

_MAX_STEM_CHARS = 55
_INSPECTED_AT_ONCE = 4


@dataclass(frozen=True)
class LocalAgent:
    name: str
    owner: str
    # The file that it is loaded from, in a process of its own. Or else it runs in this one.
    target: Path | Agent
    # By capability. None where the agent prices each task itself.
    prices: Mapping[str, int | None]
    pools: Sequence[str]
    review_prices: Mapping[str, int | None] = field(default_factory=dict)
    scores: Mapping[str, float] = field(default_factory=dict)
    family: str | None = None
    # Changes with what it would answer, and with the files that it reads as it is loaded.
    definition: str = ""
    # The name that it was given, if an agent of `dev` has that one.
    in_place_of: str | None = None

    @property
    def capabilities(self) -> list[str]:
        return sorted({*self.prices, *self.review_prices})

    def score(self, capability: str) -> float:
        return self.scores.get(capability, 1.0)


@dataclass(frozen=True)
class Lineup:
    agents: Sequence[LocalAgent]
    # Changes with what the agents would answer, but not with copies or with where the files are.
    definition: str
    remarks: Sequence[str]

    @property
    def pool(self) -> str:
        """The pool of these agents, and of none that is defined otherwise."""
        return local_pool(self.definition)


def line_up(targets: Sequence[Path], copies: int, forks: ForkServer | None = None) -> Lineup:
    return combined([of_target(target, copies, forks) for target in targets])


def combined(parts: Sequence[Lineup]) -> Lineup:
    definition = sha256("".join(sorted(part.definition for part in parts)).encode())
    agents: dict[str, LocalAgent] = {}
    for agent in (agent for part in parts for agent in part.agents):
        if agent.name in agents:
            raise Invalid(
                f"agents of {agents[agent.name].target} and of {agent.target} would both be "
                f"named {agent.name}. Rename one"
            )
        agents[agent.name] = replace(agent, pools=[*agent.pools, local_pool(definition)])
    remarks = [remark for part in parts for remark in part.remarks]
    return Lineup(list(agents.values()), definition, remarks)


def of_target(target: Path, copies: int, forks: ForkServer | None = None) -> Lineup:
    if target.suffix == ".toml":
        return _of_toml(target, forks)
    if target.suffix == ".py":
        return _of_python(target, copies, forks)
    raise Invalid(f"{target} is neither a .toml file of agents nor a .py file that defines `agent`")


def copies_remarks(copies: int, original: str) -> list[str]:
    remark = (
        f"{copies} copies of {original}: copies of one program catch faults, not its own mistakes"
    )
    return [remark] if copies > 1 else []


def _of_python(target: Path, copies: int, forks: ForkServer | None) -> Lineup:
    program = inspect(target, forks=forks)
    agents = [
        LocalAgent(
            name,
            name,
            target.absolute(),
            program.prices,
            [],
            program.review_prices,
            definition=sha256(canonical([program.source_hash, program.builds])),
        )
        for name in (f"{_stem(target)}-{number}" for number in range(1, copies + 1))
    ]
    return Lineup(agents, program.source_hash, copies_remarks(copies, target.name))


def _of_toml(target: Path, forks: ForkServer | None) -> Lineup:
    from bidproof_executor.config import read_agents  # it brings every kind of handler

    tables, folder = read_agents(target), target.absolute().parent
    with ThreadPoolExecutor(_INSPECTED_AT_ONCE) as threads:
        try:
            programs = list(threads.map(partial(inspect, target, forks=forks), tables))
        except KeyboardInterrupt:
            if forks:  # Ctrl-C does not reach its children, for which the threads wait
                forks.interrupt()
            raise
    agents, meaning = [], {}
    for (name, table), program in zip(tables.items(), programs, strict=True):
        agent = LocalAgent(
            name=name,
            owner=table.owner or name,
            target=target.absolute(),
            prices=program.prices,
            pools=table.pools,
            review_prices=program.review_prices,
            scores=table.scores,
            family=table.family,
        )
        own = {
            "registration": [agent.owner, agent.family, sorted(agent.pools), agent.scores],
            "handlers": {
                f"{kind}.{its}": each.digest(folder) for kind, its, each in table.handlers()
            },
            "modules": program.source_hash,
        }
        agents.append(replace(agent, definition=sha256(canonical([own, program.builds]))))
        if agent.capabilities:  # adding a consultant must not start the work anew
            meaning[name] = own
    return Lineup(agents, sha256(canonical(meaning)), [])


def _stem(target: Path) -> str:
    """As much of a file's name as a principal's name can hold."""
    stem = re.sub(r"[^a-z0-9_-]+", "-", target.stem.lower())
    return stem.strip("-_")[:_MAX_STEM_CHARS] or "agent"
