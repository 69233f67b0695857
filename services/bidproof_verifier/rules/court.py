"""The verifier's state."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from bidproof.runtime.config import Tuning
from bidproof.runtime.hiring import Hirer
from bidproof.runtime.internal import Order, SignedAnswer
from bidproof.runtime.leases import Lease
from bidproof.runtime.roster import Seller, affordable, may_see
from bidproof.runtime.tables import Table


@dataclass(slots=True)
class Seat:
    """An agent that was drawn to verify. It is asked when it has room."""

    agent: str
    owner: str
    drawn_at: float
    not_before: float = 0
    lease: Lease | None = None


@dataclass(slots=True, eq=False)
class Case:
    number: int
    order: Order
    executor: str  # the owner whose answer is the result
    is_open: bool = True
    failures: dict[str, int] = field(default_factory=dict)  # by owner
    starved_since: float | None = None
    last_failure: str = ""
    answers: dict[str, SignedAnswer] = field(default_factory=dict)  # by owner
    seats: dict[str, Seat] = field(default_factory=dict)  # by owner

    @property
    def result(self) -> SignedAnswer:
        return self.answers[self.executor]

    def seat_of(self, agent: str) -> Seat:
        return next(seat for seat in self.seats.values() if seat.agent == agent)


@dataclass(slots=True)
class KeptAnswer:
    key: str
    task: int
    answer: SignedAnswer


@dataclass(slots=True)
class Standing:
    key: str
    agent: str
    capability: str
    accepted: int = 0
    rejected: int = 0


class Court(Hirer):
    def __init__(self, tuning: Tuning, deployment: str) -> None:
        super().__init__(tuning, deployment)
        self.cases: Table[int, Case] = Table("cases", Case, "number")
        self.answers: Table[str, KeptAnswer] = Table("answers", KeptAnswer, "key")
        self.standings: Table[str, Standing] = Table("reputations", Standing, "key")
        # Cases to look at again at the end of this batch, and those that lack verifiers.
        self.stirred: dict[int, Case] = {}
        self.starved: dict[int, Case] = {}
        self.starved_at_version = 0
        # The cases that each agent was drawn for and has not been asked about, oldest first.
        self.summoned: defaultdict[str, dict[int, Case]] = defaultdict(dict)
        self._panels: dict[Hashable, dict[str, list[Seller]]] = {}
        self._panels_version = 0

    def restore(self) -> None:
        super().restore()
        for kept in self.answers.values():
            self.cases[kept.task].answers[kept.answer.owner] = kept.answer
        for lease in self.leases.by_work.values():
            seat = Seat(lease.agent, lease.owner, lease.granted_at, lease=lease)
            self.cases[lease.task].seats[lease.owner] = seat
        self.stirred = {number: case for number, case in self.cases.items() if case.is_open}

    def keep(self, case: Case, answer: SignedAnswer) -> None:
        case.answers[answer.owner] = answer
        self.answers.put(KeptAnswer(f"{case.number}/{answer.owner}", case.number, answer))
        self.stirred[case.number] = case

    def unseat(self, case: Case, owner: str) -> None:
        seat = case.seats.pop(owner)
        self.summoned[seat.agent].pop(case.number, None)
        self.stirred[case.number] = case

    def forget(self, case: Case) -> None:
        self.cases.drop(case.number)
        self.stirred.pop(case.number, None)
        self.starved.pop(case.number, None)
        for owner in case.answers:
            self.answers.drop(f"{case.number}/{owner}")

    def panel(self, order: Order) -> dict[str, list[Seller]]:
        """The online agents that a task allows as verifiers, by owner."""
        if self._panels_version != self.roster.version or len(self._panels) > 1000:
            self._panels, self._panels_version = {}, self.roster.version
        terms = (order.brief.capability, order.pool, order.brief.max_price)
        if terms not in self._panels:
            panel = self._panels[terms] = {}
            for seller in self.roster.sellers(order.brief.capability).values():
                if may_see(seller.principal, order) and affordable(seller.quote.price, order):
                    panel.setdefault(seller.owner, []).append(seller)
        return self._panels[terms]
