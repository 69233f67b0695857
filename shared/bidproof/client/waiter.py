"""Waiting for many tasks at once, with a few requests."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from itertools import islice

from nats.aio.msg import Msg

from bidproof.common.asyncio_tasks import end
from bidproof.errors import Invalid, ServiceError, Unavailable, no_such_task
from bidproof.protocol import subjects
from bidproof.protocol.base import Message
from bidproof.protocol.limits import MAX_PAGE_ITEMS
from bidproof.protocol.requests import Get, GetReply
from bidproof.protocol.tasks import SETTLED
from bidproof.protocol.views import TaskView
from bidproof.transport.bus import Bus

# Live events may be lost, so the ledger is also asked this often.
POLL_SECONDS = 3


class _Settled(Message):
    requester: str
    task: str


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
        self._waiters: dict[str, set[asyncio.Future[TaskView]]] = {}
        self._to_look_up: dict[str, None] = {}
        self._polled: set[str] = set()  # those to look up only because time has passed
        self._wake = asyncio.Event()
        self._running: asyncio.Task[None] | None = None

    def settled(self, name: str) -> asyncio.Future[TaskView]:
        if not isinstance(name, str):
            raise Invalid(f"a task is named by its id, which is text, not a {type(name).__name__}")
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
        event = _Settled.from_json(message.data)
        self._look_up(f"{event.requester}/{event.task}")
        if event.requester == self._name:
            self._look_up(event.task)

    async def _run(self) -> None:
        async with AsyncExitStack() as listening:
            for status in SETTLED:
                subject = event_subject(self._name, self._role, status)
                await listening.enter_async_context(self._bus.listening(subject, self._on_event))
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
            self._look_up_all()
            self._polled = set(self._waiters)

    async def _ask(self) -> None:
        names = list(islice(self._to_look_up, MAX_PAGE_ITEMS))
        find_stuck = not self._polled.isdisjoint(names)
        self._polled.difference_update(names)
        for name in names:
            del self._to_look_up[name]
        if not self._to_look_up:
            self._wake.clear()
        try:
            reply = await self._get(Get(ids=names, settled_only=True, find_stuck=find_stuck))
        except Unavailable:
            return  # a wait outlasts an outage: the next poll asks again
        except Exception as error:  # any that was kept here would be a wait without end
            for name in names:
                self._resolve(name, error)
            return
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
