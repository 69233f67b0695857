"""The auctioneer's state."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import count
from typing import Literal, NamedTuple

from msgspec.structs import replace

from bidproof.market.assignment import Assigner
from bidproof.market.leases import Lease
from bidproof.market.messages import Order
from bidproof.market.roster import OnlineAgent
from bidproof.protocol.work import Bid
from bidproof.runtime.config import Tuning
from bidproof.runtime.core.tables import Table
from bidproof_auctioneer.rules.agent_record import Record, Trend
from bidproof_auctioneer.rules.exposure import Exposure, Stake
from bidproof_auctioneer.rules.ranking import Ranking
from bidproof_auctioneer.rules.run_times import RunTimes


@dataclass(slots=True, eq=False)
class Auction:
    """A task that is in a line, resting, open for bids, or leased."""

    number: int
    order: Order
    opened_at: float = 0
    lease: Lease | None = None
    # A second run, beside one that is late. A round has at most one.
    spare: Lease | None = None
    spare_state: Literal["unused", "asked", "allowed", "used"] = "unused"
    bidding: "Bidding | None" = None
    # Those that were asked and made no usable bid. They are asked again after a rest.
    declined: frozenset[str] = frozenset()
    rests: int = 0
    rest_until: float = 0
    # Set while the only agents there have said that they cannot do it.
    fails_at: float | None = None

    def open_to_all(self) -> "Auction":
        """As if no agent had been rejected on it, had given it back or were unable to do it."""
        order = replace(self.order, barred=[], gave_back={}, unable={})
        return Auction(self.number, order, declined=self.declined)

    @property
    def terms(self) -> Hashable:
        """Equal for tasks that the same agents may win."""
        order, brief = self.order, self.order.brief
        return (
            (brief.requester, brief.capability, brief.min_score, brief.max_price),
            (
                order.audience,
                order.agent,
                order.verify.method,
                order.verify.min_verifiers,
                *order.barred,
            ),
            (order.verify.confidence, order.is_last_round, *order.gave_back),
            (*order.favoured,),
            (*order.unable,),
            self.declined,
        )


@dataclass(slots=True)
class Bidding:
    id: str
    closes_at: float
    invited: set[str]
    awaited: set[str]
    bids: dict[str, Bid] = field(default_factory=dict)


class Place(NamedTuple):
    """Higher priority first, then older first."""

    lateness: int
    number: int
    serial: int  # a task that was withdrawn may still have a place
    auction: Auction


class AuctioneerState(Assigner):
    def __init__(self, tuning: Tuning, deployment: str) -> None:
        super().__init__(tuning, deployment)
        self.auctions: Table[int, Auction] = Table("auctions", Auction, "number")
        self.records: Table[str, Record] = Table("records", Record, "key")
        self.trends: Table[str, Trend] = Table("trends", Trend, "key")
        # By terms. They are made anew at each tick, and in between follow the owners that change.
        self.rankings: dict[Hashable, Ranking] = {}
        self.ranked_at_version = 0
        self.changed_owners = self.leases.changed_owners
        self.exposure = Exposure(self.changed_owners)
        self.lines: dict[Hashable, list[Place]] = {}
        self._serials = count()
        self.resting: dict[int, Auction] = {}
        self.rested_at_version = 0
        self.open: dict[str, Auction] = {}
        # They let an auction close without answering, so the next ones do not wait for them.
        self.late_bidders: set[str] = set()
        self.running: Counter[str] = Counter()
        self.run_times: defaultdict[str, RunTimes] = defaultdict(RunTimes)  # by scope
        self.looks_for_late_runs = False
        self.forgive_at = 0.0
        # Every quoted price, as of the last look at them. None before the first.
        self.prices: set[Hashable] | None = None
        self.priced_at_version = 0
        self.turn = 0
        self.requester_turn: Counter[str] = Counter()
        self.agent_turn: Counter[str] = Counter()

    def restore(self) -> None:
        super().restore()
        for stake in self.exposure.delivered.values():
            self.exposure.open(stake)
        for lease in sorted(self.leases.by_work.values(), key=lambda lease: lease.granted_at):
            auction = self.auctions[lease.task]
            lease.trace = auction.order.trace
            if auction.lease:
                auction.spare, auction.spare_state = lease, "used"
            else:
                self.start_run(auction, lease)
        for auction in self.auctions.values():
            if auction.lease is None:
                self.line_up(auction)

    def backlog_size(self) -> int:
        return len(self.auctions)

    def line_up(self, auction: Auction) -> None:
        place = Place(-auction.order.priority, auction.number, next(self._serials), auction)
        heapq.heappush(self.lines.setdefault(auction.terms, []), place)

    def rest(self, auction: Auction, until: float) -> None:
        auction.rest_until = until
        self.resting[auction.number] = auction

    def start_run(self, auction: Auction, lease: Lease) -> None:
        """Make a lease the task's run, in place of any other."""
        requester = auction.order.brief.requester
        self.running[requester] += auction.lease is None
        auction.lease, auction.spare = lease, None
        self.exposure.open(
            Stake(auction.number, lease.agent, lease.owner, lease.capability, requester)
        )

    def remove(self, auction: Auction) -> None:
        """Forget a task. Its place in a line is skipped when it comes up."""
        self.auctions.drop(auction.number)
        self.resting.pop(auction.number, None)
        if auction.bidding:
            del self.open[auction.bidding.id]
        if auction.lease:
            self.running[auction.order.brief.requester] -= 1

    def room(self, agent: OnlineAgent, scope: str) -> int:
        return min(self.leases.room(agent), self.exposure.room(agent.owner, scope))

    def record(self, agent: str, scope: str) -> Record:
        key = f"{agent}/{scope}"
        return self.records.get(key) or self.records.remember(Record(key))

    def changed_record(self, agent: str, scope: str) -> Record:
        """For changing: it is written with the batch."""
        if principal := self.principals.get(agent):  # the verifier may have heard of it first
            self.changed_owners.add(principal.owner)
        return self.records.put(self.record(agent, scope))
