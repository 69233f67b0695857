"""An agent's presence in the market: its heartbeat, its bids, and the work that it holds."""

import asyncio
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import structlog
from nats.aio.msg import Msg

from bidproof.agent.agent import Agent, SealedBid
from bidproof.common.logs import origin
from bidproof.decisions.consultation import Consultation
from bidproof.errors import BidproofError, Unavailable
from bidproof.protocol import subjects
from bidproof.protocol.packs import Awards, Verifications
from bidproof.protocol.replies import Done
from bidproof.protocol.work import (
    Announcement,
    Award,
    Bid,
    Cancel,
    Offer,
    Quote,
    Verification,
    Welcome,
)
from bidproof.transport.bus import Bus
from bidproof_executor import rules
from bidproof_executor.consultant import ConsultantRunner
from bidproof_executor.held.keeper import Keeper
from bidproof_executor.in_hand import Pack
from bidproof_executor.jobs import JobRunner
from bidproof_executor.link_load import Traffic
from bidproof_executor.user_code.calls import Caller

_BID_SECONDS = 10
_RETRY_SECONDS = 0.1

log = structlog.get_logger()


class Session:
    def __init__(self, agent: Agent, slots: int, bus: Bus, caller: Caller, keeper: Keeper) -> None:
        self._keeper = keeper
        self._agent = agent
        self._quotes = agent.quotes
        self._slots = slots
        self._bus = bus
        self._caller = caller
        self._runner = JobRunner(agent, slots, bus, caller, keeper, self._tell_market, self._let_go)
        self._in_hand = self._runner.in_hand
        self._taken = self._in_hand.by_work
        self._consultant_runner = ConsultantRunner(agent.consulting, slots, bus, caller)
        self._process = uuid.uuid4().hex
        self._welcome: Welcome | None = None
        self._welcomed = asyncio.Event()
        self._offer_now = asyncio.Event()
        self._offered_queues: dict[str, int] = {}
        self._offered = b""
        self._idle_terms: object = None
        self._traffic: defaultdict[str, Traffic] = defaultdict(Traffic)
        self._leaving = self._is_asked_to_refresh = False
        self.on_heartbeat: Callable[[float], None] | None = None

    def leave(self) -> None:
        """Take no more work. `run` returns once the work that is held has been answered."""
        self._leaving = True
        self._consultant_runner.close()
        self._offer_now.set()

    async def run(self) -> None:
        listeners = {
            "award": self._on_award,
            "verification": self._on_verification,
            "awards": self._on_awards,
            "verifications": self._on_verifications,
            "announcement": self._on_announcement,
            "cancel": self._on_cancel,
            "refresh": self._on_refresh,
            "consultation": self._on_consultation,
        }
        for kind, listener in listeners.items():
            await self._bus.subscribe(subjects.told_to(self._bus.name, kind), listener)
        self._bus.on_reconnect.append(self._offer_now.set)
        try:
            await self._beat()
        finally:
            await self._in_hand.close()

    async def _beat(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            self._offer_now.clear()
            leaving, began = self._leaving, loop.time()
            heartbeat = self._welcome.heartbeat_seconds if self._welcome else 1
            thorough, self._is_asked_to_refresh = self._is_asked_to_refresh, False
            await self._keeper.check(heartbeat / 2, thorough=thorough)
            if self._is_asked_to_refresh and not thorough:
                continue  # this offer would be taken for the reply
            try:
                self._note(await self._offer(timeout=heartbeat))
            except Unavailable:
                if self._bus.nats.is_closed:
                    raise
                heartbeat = _RETRY_SECONDS
            if leaving and not (self._taken or self._consultant_runner.is_busy):
                return
            timer = loop.call_at(began + heartbeat, self._offer_now.set)
            await self._offer_now.wait()
            timer.cancel()

    async def _offer(self, timeout: float) -> Welcome:
        self._offered_queues = {name: self._queue_length(name) for name in self._quotes}
        quotes = self._keeper.quotes()
        stopped = {name: self._runner.stops.reason(name) for name in quotes}
        # An idle agent says the same at each heartbeat.
        terms = None if self._taken else (self._leaving, quotes, self._offered_queues, stopped)
        if terms is None or terms != self._idle_terms:
            self._idle_terms, self._offered = terms, self._new_offer(quotes, stopped).to_json()
        subject = subjects.said_by(self._bus.name, "offer")
        return await self._bus.ask(subject, self._offered, Welcome, timeout)

    def _new_offer(self, quotes: dict[str, Quote], stopped: dict[str, str | None]) -> Offer:
        holding: dict[bool, Any] = {False: {}, True: {}}
        for taken in self._taken.values():
            holding[taken.verifying][taken.work] = "running" if taken.running else "queued"
        return Offer(
            process=self._process,
            slots=0 if self._leaving else self._slots,
            capabilities={
                name: quote.model_copy(
                    update={"queue": self._offered_queues[name], "stopped": stopped[name]}
                )
                for name, quote in quotes.items()
            },
            packs=True,
            isolates=True,
            alone=next((work for work, taken in self._taken.items() if taken.is_alone), None),
            awards=holding[False],
            verifications=holding[True],
            progress={
                work: taken.job.last_progress
                for work, taken in self._taken.items()
                if taken.job.last_progress and not taken.verifying
            },
        )

    async def _tell_market(self) -> None:
        while True:
            with suppress(Unavailable):
                await self._offer(timeout=_BID_SECONDS)
                return
            await asyncio.sleep(_RETRY_SECONDS)

    def _note(self, welcome: Welcome) -> None:
        if self._welcome is None:
            log.info("agent_online", agent=self._bus.name, capabilities=sorted(self._quotes))
            if unregistered := self._quotes.keys() - welcome.principal.capabilities.keys():
                log.warning("not_enrolled_for", capabilities=sorted(unregistered))
            self._offer_now.set()  # the heartbeat may be shorter than was assumed
        self._welcome = welcome
        self._welcomed.set()
        if self.on_heartbeat:
            self.on_heartbeat(welcome.lease_seconds)

    def _queue_length(self, capability: str) -> int:
        slots = min(self._slots, self._quotes[capability].slots)
        quick = rules.queue_length(slots, self._runner.seconds_per_job.get(capability))
        return min(quick, self._traffic[capability].longest_queue())

    async def _on_award(self, message: Msg) -> None:
        self._take([Award.from_json(message.data)], len(message.data))

    async def _on_verification(self, message: Msg) -> None:
        self._take([Verification.from_json(message.data)], len(message.data))

    async def _on_awards(self, message: Msg) -> None:
        self._take(Awards.from_json(message.data).work, len(message.data))

    async def _on_verifications(self, message: Msg) -> None:
        self._take(Verifications.from_json(message.data).work, len(message.data))

    def _take(self, awards: Sequence[Award], message_bytes: int) -> None:
        ours = [award for award in awards if award.process == self._process]
        for pack in self._in_hand.take(ours, message_bytes):
            self._in_hand.spawn(self._start(pack), pack)

    async def _start(self, pack: Pack) -> None:
        await self._welcomed.wait()
        assert self._welcome
        if self._welcome.wants_model_calls:
            for taken in pack:
                taken.job.clock = time.monotonic
        await self._runner.start(pack, self._welcome.principal)

    def _let_go(self, pack: Pack) -> None:
        capability = pack[0].job.capability
        size = sum(taken.moved_bytes for taken in pack) / len(pack)
        self._traffic[capability].note(size, time.monotonic(), len(pack))
        done = self._leaving and not self._taken
        if done or self._changed_pace(capability):
            self._offer_now.set()

    def _changed_pace(self, capability: str) -> bool:
        if (offered := self._offered_queues.get(capability)) is None:
            return False
        return not offered / 4 <= self._queue_length(capability) <= offered * 4

    async def _on_refresh(self, message: Msg) -> None:
        self._runner.stops.end_all()  # a batch is starting, and its user may have mended things
        self._is_asked_to_refresh = True
        self._offer_now.set()

    async def _on_cancel(self, message: Msg) -> None:
        self._in_hand.drop(filter(None, map(self._taken.get, Cancel.from_json(message.data).work)))

    async def _on_consultation(self, message: Msg) -> None:
        self._in_hand.spawn(self._consultant_runner.attend(Consultation.from_json(message.data)))

    async def _on_announcement(self, message: Msg) -> None:
        self._in_hand.spawn(self._bid(Announcement.from_json(message.data)))

    async def _bid(self, announcement: Announcement) -> None:
        bid = Bid(auction=announcement.auction, price=None)
        if bidder := self._agent.bidders.get(announcement.capability):
            try:
                terms, error, _ = await self._caller.call(bidder, announcement, _BID_SECONDS)
                if error:
                    raise RuntimeError from error
                named = vars(terms) if isinstance(terms, SealedBid) else {"price": terms}
                bid = Bid(auction=announcement.auction, **named)
            except Exception as error:
                cause = origin(error.__cause__ or error)
                log.warning("bidder_failed", task=announcement.task, error=cause)
        with suppress(BidproofError):  # the auction has closed without it
            await self._bus.request("bid", bid.to_json(), Done, patience=_BID_SECONDS)
