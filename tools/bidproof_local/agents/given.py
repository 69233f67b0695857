"""The agents that a Python call names: files, and `Agent`s of its own process."""

import json
import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from bidproof.agent.agent import Agent
from bidproof.batch.python.options import path_of
from bidproof.common.text import shortened
from bidproof.errors import Invalid
from bidproof.protocol.base import NAME_PATTERN
from bidproof.protocol.credentials import write_secret
from bidproof.protocol.json_values import canonical, sha256
from bidproof.transport.settings import DeploymentDir
from bidproof_executor.held.keeper import next_quotes
from bidproof_local.agents.targets import Lineup, LocalAgent, combined, copies_remarks, of_target

_MAX_COPIES = 100


class Given:
    """An agent's answers are kept under its name, so one that has none gets its last one again."""

    def __init__(self, agents: Any, copies: int, home: DeploymentDir) -> None:
        if type(copies) is not int or not 1 <= copies <= _MAX_COPIES:
            raise Invalid(f"copies={copies!r}: give a whole number from 1 to {_MAX_COPIES}")
        self._names_file = home.path / "agents" / "python.json"
        # By name, the definition that it last stood for.
        self._names: dict[str, str] = {}
        with suppress(OSError, ValueError):
            self._names = json.loads(self._names_file.read_text())
        if isinstance(agents, Mapping):
            parts = [_of_objects([_local(_name(n), _agent(each)) for n, each in agents.items()])]
        elif isinstance(agents, Agent):
            parts = [
                _of_objects(self._named([agents] * copies), copies_remarks(copies, "one Agent"))
            ]
        else:
            parts = self._of_list(agents if isinstance(agents, list | tuple) else [agents], copies)
        self.lineup = combined([part for part in parts if part.agents])
        if not self.lineup.agents:
            raise Invalid("agents= is empty. Leave it out to use the agents of a running market")

    def keep_names(self) -> None:
        """Call it once the folder is ours."""
        if self._names:
            write_secret(self._names_file, json.dumps(self._names))

    def _of_list(self, agents: Sequence[Any], copies: int) -> list[Lineup]:
        objects = [_agent(each) for each in agents if not isinstance(each, str | os.PathLike)]
        files = [_file(each) for each in agents if isinstance(each, str | os.PathLike)]
        parts = [of_target(file, copies) for file in files]
        taken = {agent.name for part in parts for agent in part.agents}
        return [*parts, _of_objects(self._named(objects, taken))]

    def _named(self, agents: Sequence[Agent], taken: Collection[str] = ()) -> list[LocalAgent]:
        """Unchanged agents keep their names wherever they stand. Others get the first free ones."""
        definitions = list(map(_definition, agents))
        free = {name: known for name, known in self._names.items() if name not in taken}
        kept = []
        for definition in definitions:
            kept.append(next((name for name in free if free[name] == definition), ""))
            free.pop(kept[-1], None)
        used = {*taken, *kept}
        unused = (name for number in count(1) if (name := f"python-{number}") not in used)
        names = [name or next(unused) for name in kept]
        self._names |= zip(names, definitions, strict=True)
        return list(map(_local, names, agents, definitions))


def _file(given: Any) -> Path:
    path = Path(path_of("agents", given))
    if not path.is_file():
        raise Invalid(f"agents=: there is no file {path}")
    return path


def _agent(given: Any) -> Agent:
    if not isinstance(given, Agent):
        raise Invalid(
            f"agents=: {shortened(repr(given), 60)} is no Agent. Give a path, an Agent, a list of "
            "these, or a dict of Agents by name"
        )
    return given


def _name(given: Any) -> str:
    if not isinstance(given, str) or not re.fullmatch(NAME_PATTERN, given):
        raise Invalid(
            f"agents=: {given!r} cannot be a name. Use up to 63 small letters, digits, - and _"
        )
    return given


def _of_objects(agents: Sequence[LocalAgent], remarks: Sequence[str] = ()) -> Lineup:
    definitions = sorted({agent.definition for agent in agents})
    return Lineup(agents, sha256(canonical(definitions)), remarks)


def _local(name: str, agent: Agent, definition: str = "") -> LocalAgent:
    return LocalAgent(
        name=name,
        owner=name,
        target=agent,
        prices={
            capability: None if capability in agent.bidders else skill.quote.price
            for capability, skill in agent.skills.items()
        },
        pools=[],
        review_prices={its: skill.quote.review_price for its, skill in agent.reviewers.items()},
        definition=definition or _definition(agent),
    )


def _definition(agent: Agent) -> str:
    """Leaves out the files that its handlers are seen to read, which the market learns of later."""
    quotes = next_quotes(agent, None).items()
    return sha256(canonical({its: (quote.build or "").partition(".")[0] for its, quote in quotes}))
