"""How a Python call finds the market of `dev`, and fits its own agents in beside that one's."""

import fcntl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from bidproof.errors import SetupError
from bidproof.protocol.base import Message
from bidproof.protocol.json_values import sha256
from bidproof.transport.settings import DeploymentDir
from bidproof_local.agents.targets import Lineup, LocalAgent
from bidproof_local.process import try_lock

_MAX_NAME_CHARS = 63
_GUEST = "-guest"


class Resident(Message):
    definition: str
    pools: list[str]


class Residents(Message):
    """The agents that `dev` runs."""

    agents: dict[str, Resident]


@contextmanager
def open_to_guests(home: DeploymentDir, agents: Sequence[LocalAgent]) -> Iterator[None]:
    """For `dev`. The lock shows that the list is a running market's, however the last one ended."""
    listed = {a.name: Resident(definition=a.definition, pools=list(a.pools)) for a in agents}
    with (home.path / "dev.json").open("wb", buffering=0) as file:
        file.write(Residents(agents=listed).to_json())
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def residents(home: DeploymentDir) -> Residents | None:
    """None unless `dev` is running."""
    with suppress(OSError), (home.path / "dev.json").open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return Residents.from_json(file.read())
    return None


def beside(residents: Residents, lineup: Lineup) -> Lineup:
    """An agent that `dev` runs just so is borrowed. One that only shares a name gets another."""
    taken = {*residents.agents, *(agent.name for agent in lineup.agents)}
    agents, remarks = [], list(lineup.remarks)
    for agent in lineup.agents:
        resident = residents.agents.get(agent.name)
        if resident and resident.definition != agent.definition:
            name, number = agent.name, 1
            while name in taken:
                suffix = _GUEST if number == 1 else f"{_GUEST}-{number}"
                name, number = agent.name[: _MAX_NAME_CHARS - len(suffix)] + suffix, number + 1
            taken.add(name)
            remarks.append(f"`bidproof dev` runs another {agent.name}, so yours is called {name}")
            agent = replace(agent, name=name, in_place_of=agent.name)
        agents.append(agent)
    joined = replace(lineup, agents=agents, remarks=remarks)
    others = residents.agents.keys() - {agent.name for agent in agents}
    is_shared = any(lineup.pool in residents.agents[name].pools for name in others)
    return _in_another_pool(joined) if is_shared else joined


def _in_another_pool(lineup: Lineup) -> Lineup:
    moved = replace(lineup, definition=sha256(f"{lineup.definition}{_GUEST}".encode()))
    agents = [
        replace(agent, pools=[moved.pool if pool == lineup.pool else pool for pool in agent.pools])
        for agent in lineup.agents
    ]
    return replace(moved, agents=agents)


@contextmanager
def sole_guest(home: DeploymentDir) -> Iterator[None]:
    """Two at once would start agents under the same names."""
    with (home.path / "guest.lock").open("a") as lock:
        if not try_lock(lock.fileno()):
            raise SetupError(
                f"another call has brought its agents to the market in {home.path}. "
                "Wait for it to end, or set another BIDPROOF_DIR"
            )
        yield
