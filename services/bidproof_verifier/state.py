"""The verifier's state."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from bidproof.market.assignment import Assigner
from bidproof.market.leases import Lease
from bidproof.market.messages import Order, SignedAnswer
from bidproof.runtime.config import Tuning
from bidproof.runtime.core.step import Step
from bidproof.runtime.core.tables import Table
from bidproof_verifier.rules.lessons import Lessons
from bidproof_verifier.rules.responsiveness import Conduct
from bidproof_verifier.trust import Trust


@dataclass(slots=True)
class Seat:
    """An agent that was drawn to verify. It is asked when it has room."""

    agent: str
    owner: str
    method: str
    price: int
    drawn_at: float
    not_before: float = 0
    lease: Lease | None = None
    is_late: bool = False
    # It is not asked, as one more verifier was drawn whose agreement would make it unneeded.
    is_spared: bool = False
    # Its agent is slow or failing, and this is not one of its trials.
    is_last_resort: bool = False
    postponed: str = ""  # why, in its agent's words


@dataclass(slots=True, eq=False)
class Case:
    number: int
    order: Order
    executor: str  # the owner whose answer is the result
    is_open: bool = True
    drawn: list[str] = field(default_factory=list)  # owners, in order, over all rounds
    failures: dict[str, int] = field(default_factory=dict)  # by owner
    exhausted: set[str] = field(default_factory=set)  # owners that get no more tries
    unable_reviewers: set[str] = field(default_factory=set)  # agents
    # Owners that may not be drawn: consultants and, where checks are blind, all who saw a result.
    seen: set[str] = field(default_factory=set)
    expected: Any = None
    is_recheck: bool = False
    # Drawn by chance: even a trusted executor's result gets a second opinion.
    is_audited: bool = False
    # The answers, by work id, that the ledger has stored, and that reputations already reflect.
    reported: set[str] = field(default_factory=set)
    learned: set[str] = field(default_factory=set)
    # What the ledger has reserved for this round, where the submission has limits.
    credits: int | None = None
    runs_left: int | None = None
    awaits_funds: bool = False
    dropped_credits: int = 0  # for discarded results, which a person may still choose
    lacking_since: float | None = None
    is_overdue: bool = False  # it has lacked verifiers for all of `verify.wait`
    missed: set[str] = field(default_factory=set)  # agents that were away when it needed them
    rejected_at: float = 0
    crashes: int = 0
    slowest_verdict_seconds: float | None = None
    failed_reviews: list[Seat] = field(default_factory=list)
    has_given_up_on_one: bool = False
    awaited: list[str] = field(default_factory=list)  # agents that are away
    last_failure: str = ""
    gave_back: set[str] = field(default_factory=set)  # agents
    refused_reviews: dict[str, str] = field(default_factory=dict)  # why, by agent
    why_stopped: str = ""  # if it waits for agents that have stopped
    # Not after a restart, when agents may still be joining their pools.
    may_end_at_once: bool = False
    # Each by owner. Reviews are of this round's result, and the others of any round.
    results: dict[str, SignedAnswer] = field(default_factory=dict)
    verdicts: dict[str, SignedAnswer] = field(default_factory=dict)
    reviews: dict[str, SignedAnswer] = field(default_factory=dict)
    seats: dict[str, Seat] = field(default_factory=dict)
    scope: str = field(init=False)

    def __post_init__(self) -> None:
        self.scope = self.order.scope

    @property
    def result(self) -> SignedAnswer:
        return self.results.get(self.executor) or self.verdicts[self.executor]

    @property
    def answers(self) -> dict[str, SignedAnswer]:
        """Each owner's latest output."""
        return self.verdicts | self.results

    @property
    def kept(self) -> list[SignedAnswer]:
        return [*self.results.values(), *self.verdicts.values(), *self.reviews.values()]

    @property
    def unable(self) -> set[str]:
        """The agents that have said that they can never check it."""
        return self.unable_reviewers.union(
            self.order.unable if self.order.verify.recomputes else ()
        )

    def store_for(self, answer: SignedAnswer) -> dict[str, SignedAnswer]:
        if answer.kind == "review":
            return self.reviews
        return self.verdicts if answer.kind == "verdict" else self.results

    def note_drawn(self, owner: str) -> None:
        if owner not in self.drawn:
            self.drawn.append(owner)

    def seat_of(self, agent: str) -> Seat:
        return next(seat for seat in self.seats.values() if seat.agent == agent)


@dataclass(slots=True)
class KeptAnswer:
    key: str
    task: int
    answer: SignedAnswer


@dataclass(slots=True)
class ExpectedAgent:
    """An agent that is online, or is expected back."""

    agent: str
    capabilities: set[str]
    heard_at: float = 0


class VerifierState(Assigner):
    def __init__(self, tuning: Tuning, deployment: str) -> None:
        super().__init__(tuning, deployment)
        self.cases: Table[int, Case] = Table("cases", Case, "number")
        self.answers: Table[str, KeptAnswer] = Table("answers", KeptAnswer, "key")
        self.expected_agents: Table[str, ExpectedAgent] = Table("attendees", ExpectedAgent, "agent")
        self.trust = Trust()
        self.lessons = Lessons()
        self.best_owners: dict[Hashable, list[str]] = {}  # by a case's terms, until the next tick
        # By scope, then by agent, of those that were ever drawn.
        self.conducts: defaultdict[str, dict[str, Conduct]] = defaultdict(dict)
        self.failing: defaultdict[str, set[str]] = defaultdict(set)
        # By agent and scope, whether each of this batch's results was accepted.
        self.judged: defaultdict[tuple[str, str], list[bool]] = defaultdict(list)
        # Agents and scopes whose reputation the auctioneer has yet to hear, oldest first.
        self.unpublished: dict[tuple[str, str], None] = {}
        self.published_at_version = 0
        # Cases to look at again at the end of this batch, and those that lack verifiers.
        self.to_evaluate: dict[int, Case] = {}
        self.lacking_verifiers: dict[int, Case] = {}
        self.lacking_at_version = 0
        # The cases that each agent was drawn for and has not been asked about, oldest first.
        self.drawn_not_sent: defaultdict[str, dict[int, Case]] = defaultdict(dict)

    def restore(self) -> None:
        super().restore()
        self.trust.restore()
        for kept in self.answers.values():
            self.cases[kept.task].store_for(kept.answer)[kept.answer.owner] = kept.answer
        for lease in self.leases.by_work.values():
            seat = Seat(
                lease.agent, lease.owner, lease.method, lease.price, lease.granted_at, lease=lease
            )
            self.cases[lease.task].seats[lease.owner] = seat
            lease.trace = self.cases[lease.task].order.trace
        for case in self.cases.values():
            # 0.1.0 stored no draw, but those that were asked show it.
            asked = {*case.verdicts, *case.reviews, *case.seats}
            if not case.drawn and asked and not case.is_recheck:
                self.cases.put(case).drawn = sorted(asked)
        for number in sorted(self.cases):
            self.lessons.expect(self.cases[number].order.scope, number)
        self.lessons.restore()
        self.to_evaluate = {number: case for number, case in self.cases.items() if case.is_open}

    def backlog_size(self) -> int:
        return len(self.cases)

    def conduct(self, case: Case, seat: Seat) -> Conduct:
        conducts = self.conducts[case.scope]
        return conducts.get(seat.agent) or conducts.setdefault(seat.agent, Conduct(seat.owner))

    def is_failing(self, case: Case, agent: str) -> bool:
        return agent in self.failing[case.scope]

    def keep(self, case: Case, answer: SignedAnswer) -> None:
        case.store_for(answer)[answer.owner] = answer
        self.answers.put(KeptAnswer(_key(case, answer), case.number, answer))
        self.to_evaluate[case.number] = case

    def discard(self, case: Case, answer: SignedAnswer) -> None:
        del case.store_for(answer)[answer.owner]
        self.answers.drop(_key(case, answer))

    def unseat(self, case: Case, owner: str) -> None:
        seat = case.seats.pop(owner)
        self.drawn_not_sent[seat.agent].pop(case.number, None)
        self.to_evaluate[case.number] = case

    def dismiss(self, step: Step, case: Case, seat: Seat) -> None:
        if seat.lease:
            self.leases.revoke(step, seat.lease)
        self.unseat(case, seat.owner)

    def forget(self, case: Case) -> None:
        self.cases.drop(case.number)
        self.to_evaluate.pop(case.number, None)
        self.lacking_verifiers.pop(case.number, None)
        for answer in case.kept:
            self.answers.drop(_key(case, answer))


def _key(case: Case, answer: SignedAnswer) -> str:
    key = f"{case.number}/{answer.owner}"
    return key if answer.kind == "verdict" else f"{key}/{answer.kind}"
