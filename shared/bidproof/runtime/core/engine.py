"""Applies a batch of arrivals to a service's state. No I/O: the caller stores and publishes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, Generic

from bidproof.errors import BidproofError, Invalid
from bidproof.protocol import subjects
from bidproof.protocol.base import Message
from bidproof.protocol.replies import Done, Refusal
from bidproof.runtime.core.links import Confirm, Parcel
from bidproof.runtime.core.messages import Internal, decode, encode
from bidproof.runtime.core.spans import Sampler
from bidproof.runtime.core.state import SetAside
from bidproof.runtime.core.step import Request, Rules, S, Step

TICK_SECONDS = 0.25
_IDLE_TICK_SECONDS = 2


@dataclass(slots=True)
class PrincipalCommand:
    """A principal's command, already parsed and authenticated."""

    verb: str
    request: Request[Any]
    reply_to: str


@dataclass(slots=True)
class PeerMessage:
    """One numbered message from another service."""

    peer: str
    number: int
    line: bytes
    _decoded: Internal | None = None

    @property
    def message(self) -> Internal:
        if self._decoded is None:
            self._decoded = decode(self.line)
        return self._decoded


@dataclass(slots=True)
class Confirmed:
    peer: str
    confirm: Confirm


@dataclass(slots=True)
class BackgroundMessage:
    """From the service's own background task."""

    message: Internal


@dataclass(slots=True)
class Tick:
    """Sent by a service to itself over the bus, so that time passes only while it can hear."""


@dataclass(slots=True)
class Replayed:
    """A message that was set aside, and is tried again at an admin's wish."""

    id: str
    original: PrincipalCommand | PeerMessage
    reply_to: str


@dataclass(slots=True)
class Poison:
    """An arrival that made a rule or a write fail."""

    arrival: PrincipalCommand | PeerMessage | Replayed
    reason: str


Arrival = PrincipalCommand | PeerMessage | Confirmed | BackgroundMessage | Tick | Replayed | Poison


@dataclass
class Effects:
    """What may leave the service once its changes are committed."""

    step: Step
    parcels: list[Parcel] = field(default_factory=list)
    can_wait: set[str] = field(default_factory=set)  # the peers whose parcels can
    replies: list[tuple[str, Message]] = field(default_factory=list)


class Engine(Generic[S]):
    def __init__(
        self,
        name: str,
        peers: Sequence[str],
        rules: Rules[S],
        state: S,
        random: Random,
        sampler: Sampler | None = None,
    ) -> None:
        self.name = name
        self.state = state
        self._peers = peers
        self._rules = rules
        self._random = random
        self._sampler = sampler
        self._ticked_at: float | None = None
        # A pulse is handled after the next one has been planned.
        self._last_wait = self._next_wait = TICK_SECONDS
        self._replayed: set[str] = set()

    def run(self, batch: Sequence[Arrival], now: float) -> Effects:
        step = Step(now, self._random, self._sampler)
        effects = Effects(step)
        if self._ticked_at is None:
            self._resume(step)
            effects.parcels += self.state.links.unconfirmed()
        ticked = False
        for arrival in batch:
            match arrival:
                case PrincipalCommand():
                    self._command(effects, arrival)
                case PeerMessage() if self.state.links.accept(arrival.peer, arrival.number):
                    self._rules.messages[type(arrival.message)](self.state, step, arrival.message)
                case BackgroundMessage():
                    self._rules.messages[type(arrival.message)](self.state, step, arrival.message)
                case Confirmed():
                    effects.parcels += self.state.links.confirmed(arrival.peer, arrival.confirm)
                case Replayed():
                    self._replay(effects, arrival)
                case Poison():
                    self._set_aside(effects, arrival)
                case Tick():
                    ticked = True
        if ticked:
            self._tick(step, self._ticked_at or now)
        self._rules.after_batch(self.state, step)
        for peer, messages in step.sent.items():
            effects.parcels += self.state.links.pack(peer, list(map(encode, messages)), now)
            if all(message.can_wait for message in messages):
                effects.can_wait.add(peer)
        return effects

    @property
    def is_idle(self) -> bool:
        return not (self.state.backlog_size() or self.state.links.outbox)

    def plan_next_tick(self) -> float:
        """The seconds until it is due: up to a heartbeat while nothing is in hand."""
        slow = max(TICK_SECONDS, min(_IDLE_TICK_SECONDS, self.state.tuning.heartbeat_seconds))
        self._last_wait, self._next_wait = self._next_wait, slow if self.is_idle else TICK_SECONDS
        return self._next_wait

    def _command(self, effects: Effects, called: PrincipalCommand) -> None:
        command = self._rules.commands[called.verb]
        try:
            reply = command.rule(self.state, effects.step, called.request)
        except BidproofError as error:
            reply = None if command.silent else Refusal.of(error)
        if reply is not None and called.reply_to:
            effects.replies.append((called.reply_to, reply))

    def _replay(self, effects: Effects, replayed: Replayed) -> None:
        if replayed.id not in self._replayed:
            self._replayed.add(replayed.id)
            self.state.set_aside.erase(replayed.id)
            if isinstance(original := replayed.original, PrincipalCommand):
                self._command(effects, original)
            else:
                self._rules.messages[type(original.message)](
                    self.state, effects.step, original.message
                )
        effects.replies.append((replayed.reply_to, Done()))

    def _resume(self, step: Step) -> None:
        self._ticked_at = step.now
        self._rules.on_resume(self.state, step)

    def _tick(self, step: Step, previous: float) -> None:
        planned = max(self._last_wait, self._next_wait)
        longest_gap = max(self.state.tuning.heartbeat_seconds, planned + TICK_SECONDS)
        if not 0 <= step.now - previous <= longest_gap:
            self._resume(step)
        self._ticked_at = step.now
        self._rules.on_tick(self.state, step)
        for peer in self._peers:
            if confirm := self.state.links.confirmation(peer, step.now):
                step.publish(subjects.internal("confirm", peer, self.name), confirm.to_json())

    def _set_aside(self, effects: Effects, poison: Poison) -> None:
        arrival, step, signature = poison.arrival, effects.step, ""
        if isinstance(arrival, Replayed):
            again = Invalid(f"it failed again, with {poison.reason}")
            effects.replies.append((arrival.reply_to, Refusal.of(again)))
            return
        if isinstance(arrival, PeerMessage):
            if not self.state.links.accept(arrival.peer, arrival.number):
                return
            source, body = subjects.internal("parcel", self.name, arrival.peer), arrival.line
        else:
            source = subjects.said_by(arrival.request.sender.name, arrival.verb)
            body, signature = arrival.request.raw, arrival.request.signature
            self.state.note_set_aside(arrival.request.sender.name)
            if arrival.reply_to and not self._rules.commands[arrival.verb].silent:
                error = Invalid(f"the {self.name} could not process this request, and set it aside")
                effects.replies.append((arrival.reply_to, Refusal.of(error)))
        kept = SetAside(step.new_id(), step.now, source, body, signature, poison.reason)
        del self.state.set_aside[self.state.set_aside.put(kept).id]  # written, but not held
        step.counted["set_aside"] += 1
        step.log("error", "message_set_aside", source=source, reason=poison.reason)
