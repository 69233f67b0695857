"""Who answers the shared queries: the standbys if there are any, and else the active replica.

They are the members of one NATS queue group, which the active replica names. A frozen standby stays
a member, and would swallow its share. So once one falls silent, the others leave the group, and
meet under a new name. The two never overlap, or one request would be answered twice.
"""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import nats.errors
from nats.aio.msg import Msg

from bidproof.protocol import subjects
from bidproof.protocol.base import Message
from bidproof.runtime.health.metrics import Vitals
from bidproof.transport.bus import Bus

REPORT_SECONDS = 0.25
# A standby answers for this long after it asked, which ends before it is given up.
TRUSTED_SECONDS = 1.5
# So that the new group has met before a client repeats what the old one swallowed.
_SILENT_SECONDS = 2


class StandingBy(Message):
    """From a standby to the active replica. Other releases read it, so only add fields."""

    id: str
    group: str = ""  # that it is a member of
    problem: str = ""  # that keeps it from being one
    is_leaving: bool = False


class Invitation(Message):
    """The reply. Other releases read it too."""

    group: str  # empty while some standby has yet to leave the last one
    members: list[str]
    release: str
    backend: int  # the Postgres process through which the active replica holds its lock


def reports_to(service: str) -> str:
    return subjects.internal("standing_by", service)


@cache
def release() -> str:
    from importlib.metadata import version  # slow to import, and a lone replica never needs it

    return version("bidproof")


class Membership:
    """One replica's subscriptions to the shared queries."""

    def __init__(
        self,
        bus: Bus,
        verbs: Iterable[str],
        on_request: Callable[[Msg], Awaitable[None]],
        vitals: Vitals,
    ) -> None:
        self.group = ""
        self._bus = bus
        self._subjects = [subjects.said_by("*", verb) for verb in verbs]
        self._on_request = on_request
        self._vitals = vitals
        self._subscriptions: list[Any] = []

    async def move_to(self, group: str) -> None:
        """With an empty name, only leave."""
        if group == self.group:
            return
        self.group = ""
        self._vitals.note_answering(False)
        while self._subscriptions:
            with suppress(nats.errors.Error):  # the connection has closed
                await self._subscriptions.pop().unsubscribe()
        if group:
            for subject in self._subjects:
                subscription = await self._bus.subscribe(subject, self._on_request, queue=group)
                self._subscriptions.append(subscription)
            self.group = group
            self._vitals.note_answering(True)

    async def hand_over(self) -> None:
        """Leave, but answer what is on its way, so that no client has to repeat it."""
        if self._subscriptions and self._bus.nats.is_connected:
            draining, self._subscriptions = self._subscriptions, []
            await asyncio.gather(*(subscription.drain() for subscription in draining))
        await self.move_to("")


class _Standby(NamedTuple):
    said: StandingBy
    invited_to: str
    heard_at: float


class QueryGroup:
    """The active replica's side. With no standby, it never wakes."""

    def __init__(self, bus: Bus, service: str, backend: int, own: Membership) -> None:
        self._bus = bus
        self._service = service
        self._backend = backend
        self._own = own
        self._name = uuid.uuid4().hex
        self._standbys: dict[str, _Standby] = {}
        self._heard = asyncio.Event()

    async def open(self) -> None:
        await self._own.move_to(self._name)
        await self._bus.subscribe(reports_to(self._service), self._on_report)

    async def keep(self) -> None:
        """Give up on the standbys that fall silent, and answer for as long as no other does."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(REPORT_SECONDS if self._standbys else None):
                    await self._heard.wait()
            self._heard.clear()
            for id, standby in list(self._standbys.items()):
                if standby.heard_at < time.monotonic() - _SILENT_SECONDS:
                    del self._standbys[id]
                    if standby.said.group or standby.invited_to:
                        self._name = uuid.uuid4().hex
            if self._members():
                await self._own.hand_over()
            else:
                await self._own.move_to(self._open_group())

    def problems(self) -> list[str]:
        return sorted({each.said.problem for each in self._standbys.values()} - {""})

    def _members(self) -> list[str]:
        return sorted(id for id, each in self._standbys.items() if each.said.group == self._name)

    def _open_group(self) -> str:
        standbys = self._standbys.values()
        in_use = {name for each in standbys for name in (each.said.group, each.invited_to)}
        return self._name if in_use <= {self._name, ""} else ""

    async def _on_report(self, message: Msg) -> None:
        said, now = StandingBy.from_json(message.data), time.monotonic()
        self._heard.set()
        if said.is_leaving:
            self._standbys.pop(said.id, None)
            return
        self._standbys[said.id] = _Standby(said, "", now)
        group = "" if said.problem else self._open_group()
        self._standbys[said.id] = _Standby(said, group, now)
        invitation = Invitation(
            group=group, members=self._members(), release=release(), backend=self._backend
        )
        await self._bus.publish(message.reply, invitation.to_json())
