"""Runs a Python function in worker processes, which are reused, and killed to stop a job."""

import asyncio
import json
import os
import pickle
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bidproof.agent.job import CannotDo, CannotWork, Failure, Job
from bidproof.errors import Invalid
from bidproof.protocol.limits import KIB
from bidproof.protocol.work import ModelCall, RunProgress
from bidproof_executor.builds.dependencies import States
from bidproof_executor.builds.relay import WorkerSource, hear
from bidproof_executor.handlers.processes.groups import ProcessGroup, how_it_ended

_WORKER = "bidproof_executor.handlers.worker"
_STAY_HERE = {"stopped", "scratch"}


class WorkerPool:
    """It grows to as many workers as jobs have run at once, so the agent's slots bound it."""

    def __init__(self, file: Path, function: str) -> None:
        self._target = (file, function)
        self._reserved: dict[int, tuple[Job, _Worker]] = {}
        # The first starts now, so that a mistake is told before any work is won. It is awaited on
        # another thread, since this one may or may not have a running loop.
        with ThreadPoolExecutor(1) as thread:
            first = _Worker(*self._target)
            try:
                thread.submit(asyncio.run, first.loaded()).result()
            except Failure as failure:
                raise Invalid(str(failure)) from None
            except BaseException:
                first.kill()
                raise
        self._idle = [first]
        self.source = WorkerSource(first.source)

    async def wait_turn(self, job: Job) -> None:
        """Have a worker ready, so that slow imports do not count toward the job's timeout."""
        self._reserved[id(job)] = (job, await self._take())

    async def __call__(self, job: Job) -> Any:
        if id(job) not in self._reserved:
            await self.wait_turn(job)
        _, worker = self._reserved.pop(id(job))
        try:
            return await worker.run(job)
        finally:
            self.source.note_run(worker.source)
            self._idle.append(worker)

    async def _take(self) -> "_Worker":
        for key, (job, worker) in list(self._reserved.items()):
            if job.stopped.is_set():
                del self._reserved[key]
                self._idle.append(worker)
        while self._idle:
            if (worker := self._idle.pop()).alive:
                if self.source.is_that_of(worker.source):
                    return worker
                worker.kill()
            worker.close()
        worker = _Worker(*self._target)
        await worker.loaded()
        self.source.follow(worker.source)  # it has loaded any edit, so the others must go
        return worker


class _Worker:
    def __init__(self, file: Path, function: str) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(False)
        self._unread = bytearray()
        self._killed = False
        self.source: dict[str, Any] = {}
        self._memory: States = {}
        with theirs:
            self._group = ProcessGroup(
                [sys.executable, "-P", "-u", "-m", _WORKER, file, function],
                (theirs.fileno(), 1, 2),
                env=os.environ,
                cwd=Path.cwd(),
            )

    @property
    def alive(self) -> bool:
        return not self._killed and not self._group.status.done()

    def kill(self) -> None:
        self._killed = True
        self._group.kill()

    def close(self) -> None:
        self._socket.close()

    async def loaded(self) -> None:
        try:
            await self._exchange(b"", Job(input=None))
        except BaseException:
            self.close()
            raise

    async def run(self, job: Job) -> Any:
        fields = {name: value for name, value in vars(job).items() if name not in _STAY_HERE}
        return await self._exchange(pickle.dumps((fields, job.folder)), job)

    async def _exchange(self, request: bytes, job: Job) -> Any:
        try:
            if request:
                await asyncio.get_running_loop().sock_sendall(self._socket, request)
            while not (message := await self._receive()).keys() & {"output", "failure"}:
                job.tokens = message.get("tokens", job.tokens)
                job.spend_billionths = message.get("spend_billionths", job.spend_billionths)
                if "progress" in message:
                    job.last_progress = RunProgress(**message["progress"])
                if calls := message.get("model_calls"):
                    job.model_calls = [(at, ModelCall(**call)) for at, call in calls]
        except ConnectionError:
            self.kill()
            raise Failure(f"its worker process {how_it_ended(await self._group.ended())}") from None
        except BaseException:
            self.kill()
            raise
        self.source = message.get("source", self.source)
        if "seen" in message:
            hear(message["seen"], self._memory)
        if failure := message.get("failure"):
            if message.get("cannot_do"):
                raise CannotDo(failure["message"], failure["failure_class"])
            if message.get("cannot_work"):
                raise CannotWork(failure["message"], failure["failure_class"])
            raise Failure(**failure)
        return message["output"]

    async def _receive(self) -> dict[str, Any]:
        while (end := self._unread.find(b"\n")) < 0:
            chunk = await asyncio.get_running_loop().sock_recv(self._socket, 256 * KIB)
            if not chunk:
                raise ConnectionResetError
            self._unread += chunk
            await asyncio.sleep(0)  # or a worker that never pauses would keep the loop to itself
        message: dict[str, Any] = json.loads(self._unread[:end])
        del self._unread[: end + 1]
        return message
