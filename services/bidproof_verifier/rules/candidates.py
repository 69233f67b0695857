"""The agents that could be drawn, or could win. No step takes longer among many owners."""

from collections.abc import Iterable, Iterator, Mapping
from random import Random

from bidproof.market.roster import Eligible, OnlineAgent
from bidproof.protocol.principals import Principal


class Candidates(Mapping[str, list[OnlineAgent]]):
    """By owner: the eligible agents, less those that are left out. Those are never copied."""

    def __init__(self, eligible: Eligible) -> None:
        self._eligible = eligible
        self._left: dict[str, list[OnlineAgent]] = {}  # of the owners that have lost any agent
        self._count = len(eligible.owners)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        return (owner for owner in self._eligible.owners if self._left.get(owner) != [])

    def __contains__(self, owner: object) -> bool:
        return isinstance(owner, str) and bool(self._agents_of(owner))

    def __getitem__(self, owner: str) -> list[OnlineAgent]:
        if agents := self._agents_of(owner):
            return agents
        raise KeyError(owner)

    def leave_out(self, owners: Iterable[str]) -> None:
        for owner in owners:
            if self._agents_of(owner):
                self._left[owner] = []
                self._count -= 1

    def without(self, agents: Iterable[Principal]) -> "Candidates":
        rest = Candidates(self._eligible)
        rest._left, rest._count = dict(self._left), self._count
        for agent in agents:
            if before := rest._agents_of(agent.owner):
                rest._left[agent.owner] = [each for each in before if each.name != agent.name]
                rest._count -= not rest._left[agent.owner]
        return rest

    def only(self, owners: Iterable[str]) -> "Candidates":
        agents = {owner: self[owner] for owner in owners if owner in self}
        return Candidates(Eligible(agents, list(agents)))

    def any_owner(self, random: Random) -> str:
        """Each has the same chance."""
        owners = self._eligible.owners
        if 2 * self._count <= len(owners) + 1:
            return random.choice(list(self))
        while self._left.get(owner := random.choice(owners)) == []:
            pass
        return owner

    def some_owners(self, random: Random, most: int) -> list[str]:
        """All of them or, if there are more than `most`, that many by chance."""
        if self._count <= most:
            return list(self)
        owners = self._eligible.owners
        drawn = random.sample(owners, most + len(owners) - self._count)
        return [owner for owner in drawn if owner in self][:most]

    def _agents_of(self, owner: str) -> list[OnlineAgent] | None:
        return self._left.get(owner, self._eligible.by_owner.get(owner))
