"""Caps how much of a requester's work can rest on one owner's unverified results."""

from collections import Counter
from dataclasses import dataclass, field

from bidproof.market.messages import scope_of
from bidproof.protocol.limits import MIB
from bidproof.runtime.core.tables import Table

FIRST_CAP = 8
_LEAST_CAP = 4
_GREATEST_CAP = 4096
# A faster start fills slots sooner, but lets cheap colluders win more before they are known.
_GROWTH_PER_ACCEPTANCE = 2
_SCOPE_BYTES = 8 * MIB
_ALL_BYTES = 64 * MIB


@dataclass(slots=True)
class Allowance:
    key: str
    cap: int = FIRST_CAP


@dataclass(slots=True)
class Stake:
    """One award that has not yet been accepted or rejected."""

    number: int
    agent: str
    owner: str
    capability: str
    requester: str
    size: int = 0  # of its result, once delivered
    scope: str = field(init=False)

    def __post_init__(self) -> None:
        self.scope = scope_of(self.capability, self.requester)


class Exposure:
    """Counted per requester, so that one whose tasks cannot be verified holds up no other."""

    def __init__(self, changed_owners: set[str]) -> None:
        self._changed_owners = changed_owners
        self.allowances: Table[str, Allowance] = Table("allowances", Allowance, "key")
        self.delivered: Table[int, Stake] = Table("unverified", Stake, "number")
        self._stakes: dict[int, Stake] = {}
        self._open: Counter[tuple[str, str]] = Counter()
        self._bytes: Counter[str] = Counter()
        self._all_bytes = 0

    def cap(self, owner: str, scope: str) -> int:
        allowance = self.allowances.get(f"{owner}/{scope}")
        return allowance.cap if allowance else FIRST_CAP

    def room(self, owner: str, scope: str) -> int:
        return self.cap(owner, scope) - self._open[owner, scope]

    def is_full(self, scope: str) -> bool:
        """Results are held in memory until they are checked, so their bytes are bounded too."""
        return self._bytes[scope] > (_SCOPE_BYTES if self._all_bytes < _ALL_BYTES else 0)

    def open(self, stake: Stake) -> None:
        self._stakes[stake.number] = stake
        self._open[stake.owner, stake.scope] += 1
        self._hold(stake, stake.size)

    def deliver(self, number: int, size: int) -> None:
        """From here on no lease stands for the stake, so it needs a row of its own."""
        stake = self.delivered.put(self._stakes[number])
        stake.size = size
        self._hold(stake, size)

    def close(self, number: int, *, succeeded: bool | None) -> Stake | None:
        """End a stake. The owner's cap grows with a success, and halves with a failure."""
        if (stake := self._stakes.pop(number, None)) is None:
            return None
        self.delivered.drop(number)
        self._changed_owners.add(stake.owner)
        self._open[stake.owner, stake.scope] -= 1
        self._hold(stake, -stake.size)
        if succeeded is None:
            return stake
        cap = self.cap(stake.owner, stake.scope)
        grown = cap + _GROWTH_PER_ACCEPTANCE if succeeded else cap // 2
        if (grown := min(max(grown, _LEAST_CAP), _GREATEST_CAP)) != cap:
            self.allowances.put(Allowance(f"{stake.owner}/{stake.scope}", grown))
        return stake

    def _hold(self, stake: Stake, size: int) -> None:
        self._bytes[stake.scope] += size
        self._all_bytes += size
