"""Waiting for many tasks at once, with a few requests."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from itertools import islice

from nats.aio.msg import Msg

from bidproof.common.asyncio_tasks import end
from bidproof.errors import Invalid, ServiceError, Unavailable, no_such_task
from bidproof.protocol import subjects
from bidproof.protocol.base import Message
from bidproof.protocol.limits import MAX_ID_CHARS, MAX_PAGE_ITEMS
from bidproof.protocol.requests import Get, GetReply
from bidproof.protocol.tasks import SETTLED
from bidproof.protocol.views import EndingNumbers, TaskView, ToldResults
from bidproof.transport.bus import Bus

# Live events may be lost, so the ledger is also asked this often.
POLL_SECONDS = 3
# A poll asks about so many of the longest waits, and so many of the others in turn.
_POLLED = 50


class _Heard(Message):
    """What a waiter needs of an `Ending`."""

    requester: str
    task: str
    endings: EndingNumbers | None = None
    is_told: bool = False


class _Gaps:
    """Tells by their numbers if an ending was missed, so that a poll need not ask about all."""

    def __init__(self) -> None:
        # Each ending up to here was heard, or came before a look-up of all that are waited for.
        self.covered: int | None = None
        self._heard: set[int] = set()
        self._last_count = 0

    def hear(self, number: int) -> None:
        self._heard.add(number)

    def has_missed_some(self, count: int) -> bool:
        """Takes the ledger's count. The endings since the last may still be on their way."""
        covered = count if self.covered is None else self.covered
        while covered + 1 in self._heard:
            covered += 1
        # A count falls when the database is restored.
        has_missed = not self._last_count <= min(covered, count)
        self.covered, self._last_count = count if has_missed else covered, count
        self._heard = {number for number in self._heard if number > self.covered}
        return has_missed


def event_subject(name: str, role: str, event_type: str) -> str:
    return subjects.events_of("*" if role == "admin" else name, event_type)


class Watcher:
    def __init__(
        self, bus: Bus, name: str, role: str, get: Callable[[Get], Awaitable[GetReply]]
    ) -> None:
        self._bus = bus
        self._name = name
        self._role = role
        self._get = get
        self._is_told = name == bus.name  # the gateway asks, so that the token is checked
        self._waiters: dict[str, set[asyncio.Future[TaskView]]] = {}
        self._to_look_up: dict[str, None] = {}
        self._polled: set[str] = set()  # those to look up only because time has passed
        self._turns: deque[str] = deque()  # those that polls have yet to come round to
        self._gaps = _Gaps()
        self._after_outage = False
        self._wake = asyncio.Event()
        self._running: asyncio.Task[None] | None = None

    def settled(self, name: str) -> asyncio.Future[TaskView]:
        if not isinstance(name, str):
            raise Invalid(f"a task is named by its id, which is text, not a {type(name).__name__}")
        if not (name.isprintable() and 0 < len(name) <= MAX_ID_CHARS):
            Get.from_python({"ids": [name]})  # a bad name must fail its own waiter alone
        future: asyncio.Future[TaskView] = asyncio.get_running_loop().create_future()
        future.add_done_callback(lambda _: self._forget(name, future))
        self._waiters.setdefault(name, set()).add(future)
        self._look_up(name)
        self._running = self._running or asyncio.create_task(self._run())
        return future

    async def close(self) -> None:
        if self._running:
            await end(self._running)
        for name in list(self._waiters):
            self._resolve(name, Unavailable("the client was closed"))

    def _forget(self, name: str, future: asyncio.Future[TaskView]) -> None:
        self._waiters[name].discard(future)
        if not self._waiters[name]:
            del self._waiters[name]

    def _look_up(self, name: str) -> None:
        if name in self._waiters:
            self._to_look_up[name] = None
            self._wake.set()

    def _look_up_all(self) -> None:
        for name in self._waiters:
            self._look_up(name)

    async def _on_event(self, message: Msg) -> None:
        ending = _Heard.from_json(message.data)
        is_own = ending.requester == self._name
        if is_own and ending.is_told and self._is_told:
            return
        self._note(ending.endings, ending.requester, ending.task)
        if is_own:
            self._look_up(ending.task)

    async def _on_results(self, message: Msg) -> None:
        for told in ToldResults.from_json(message.data).work:
            self._note(told.endings, self._name, told.view.id)
            self._resolve(told.view.id, told.view)

    def _note(self, numbers: EndingNumbers | None, requester: str, task: str) -> None:
        if numbers:
            self._gaps.hear(numbers.own if self._role == "requester" else numbers.all)
        # No view can stand for this name, which may also be the id of one of the client's own.
        self._look_up(f"{requester}/{task}")

    async def _run(self) -> None:
        async with AsyncExitStack() as listening:
            for status in SETTLED:
                subject = event_subject(self._name, self._role, status)
                await listening.enter_async_context(self._bus.listening(subject, self._on_event))
            if self._is_told:
                subject = subjects.told_to(self._name, "results")
                await listening.enter_async_context(self._bus.listening(subject, self._on_results))
            self._bus.on_reconnect.append(self._look_up_all)
            listening.callback(self._bus.on_reconnect.remove, self._look_up_all)
            await self._poll()

    async def _poll(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            poll_at = loop.time() + POLL_SECONDS
            while loop.time() < poll_at:
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(poll_at):
                        await self._wake.wait()
                if self._to_look_up:
                    await self._ask()
            self._choose_for_poll()

    def _choose_for_poll(self) -> None:
        if not self._waiters:
            self._gaps = _Gaps()
        if self._after_outage:
            self._after_outage = False
            self._look_up_all()
        self._turns = self._turns or deque(self._waiters)
        self._polled = set(islice(self._waiters, _POLLED))
        while self._turns and len(self._polled) < 2 * _POLLED:
            if (name := self._turns.popleft()) in self._waiters:
                self._polled.add(name)
        for name in self._polled:
            self._look_up(name)

    async def _ask(self) -> None:
        names = list(islice(self._to_look_up, MAX_PAGE_ITEMS))
        is_poll = not self._polled.isdisjoint(names)
        counts = (is_poll and self._polled.issubset(names)) or self._gaps.covered is None
        self._polled.difference_update(names)
        for name in names:
            del self._to_look_up[name]
        if not self._to_look_up:
            self._wake.clear()
        try:
            reply = await self._get(
                Get(ids=names, settled_only=True, find_stuck=is_poll, count_endings=counts)
            )
        except Unavailable:
            self._after_outage = True  # a wait outlasts it: the next poll asks about all
            return
        except Exception as error:  # any that was kept here would be a wait without end
            for name in names:
                self._resolve(name, error)
            return
        if reply.endings is not None and self._gaps.has_missed_some(reply.endings):
            self._look_up_all()
        for name, view in reply.tasks.items():
            self._resolve(name, view)
        for name in reply.unknown:
            self._resolve(name, no_such_task(name))
        for name, reason in reply.stuck.items():
            self._resolve(name, ServiceError(f"{name!r} cannot go on: {reason}"))
        for name in reply.left_out:
            self._look_up(name)

    def _resolve(self, name: str, outcome: TaskView | Exception) -> None:
        for future in self._waiters.get(name, ()):
            if future.done():
                continue
            if isinstance(outcome, TaskView):
                future.set_result(outcome)
            else:
                future.set_exception(outcome)
