"""Sends any number of tasks in pages, having first checked that none will be refused."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from pydantic_core import to_json

from bidproof.client.tracing import current_traceparent
from bidproof.errors import BidproofError, Conflict
from bidproof.protocol import requests
from bidproof.protocol.campaign_turns import TurnOf
from bidproof.protocol.limits import MAX_PAGE_ITEMS, MIB
from bidproof.protocol.replies import Done
from bidproof.protocol.requests import Submitted
from bidproof.protocol.tasks import Task, needed_first
from bidproof.transport.bus import Bus

_PAGE_TASKS = 500


class Submitter:
    """Does the work of `Client.submit_many` and `Client.precheck`."""

    def __init__(self, bus: Bus, patience: float) -> None:
        self._bus = bus
        self._patience = patience

    async def submit(self, tasks: Iterable[Task | Mapping[str, Any]]) -> list[Submitted]:
        given = [_as_task(task, place) for place, task in enumerate(tasks)]
        by_id: dict[str, Task] = {}
        for task in given:
            first = by_id.setdefault(task.id, task)
            if first is not task and first.fingerprint != task.fingerprint:
                raise Conflict(
                    f"two different tasks have the id {task.id!r}", reason="id_taken", about=task.id
                )
        order = needed_first({id: task.needs for id, task in by_id.items()})
        pages = list(_pages(by_id[id] for id in order if id in by_id))
        if len(pages) > 1:
            await self._precheck_all(by_id, outside=[id for id in order if id not in by_id])
        submitted: dict[str, Submitted] = {}
        for page in pages:
            try:
                reply = await self._bus.request(
                    "submit", page, requests.SubmitReply, patience=self._patience
                )
            except BidproofError as error:
                if not submitted:
                    raise
                added = f"The market has {len(submitted):,} of these tasks; submit them all again"
                raise error.reworded(f"{error}. {added}") from None
            submitted.update((task.id, task) for task in reply.tasks)
        return [submitted[task.id] for task in given]

    async def submit_written(self, tasks: Sequence[bytes]) -> None:
        await self._bus.request("submit", _request(tasks), Done, patience=self._patience)

    async def precheck(
        self, fingerprints: Mapping[str, str], needs: Sequence[str], turns: Sequence[TurnOf]
    ) -> set[str]:
        """Returns the ids that the ledger holds already."""
        pairs, held = list(fingerprints.items()), set()
        for start in range(0, max(len(pairs), len(needs), len(turns)), MAX_PAGE_ITEMS):
            page = slice(start, start + MAX_PAGE_ITEMS)
            check = requests.Precheck(
                fingerprints=dict(pairs[page]), needs=list(needs[page]), turns=list(turns[page])
            )
            reply = await self._bus.request(
                "precheck", check.to_json(), requests.Prechecked, patience=self._patience
            )
            held.update(reply.held)
        return held

    async def _precheck_all(self, tasks: Mapping[str, Task], outside: Sequence[str]) -> None:
        """Meet every refusal before the first of several requests adds anything."""
        turns = list({task.campaign for task in tasks.values() if task.campaign})
        held = await self.precheck({id: t.fingerprint for id, t in tasks.items()}, outside, turns)
        new = [task for id, task in tasks.items() if id not in held]
        files = list({file for task in new for file in task.files.values()})
        input_bytes = sum(len(to_json(task.input)) for task in new)
        for start in range(0, len(files) or 1, MAX_PAGE_ITEMS):
            check = requests.Precheck(
                fingerprints={},
                needs=[],
                files=files[start : start + MAX_PAGE_ITEMS],
                new_tasks=len(new),
                new_bytes=input_bytes,
            )
            await self._bus.request("precheck", check.to_json(), Done, patience=self._patience)


def _as_task(task: Task | Mapping[str, Any], place: int) -> Task:
    try:
        return task if isinstance(task, Task) else Task.from_python(dict(task))
    except BidproofError as error:
        raise error.reworded(f"the task at index {place}: {error}") from None


def _pages(tasks: Iterable[Task]) -> Iterator[bytes]:
    """The bodies of `submit` requests: each about a mebibyte at most, or a single task."""
    page: list[bytes] = []
    size = 0
    for task in tasks:
        body = task.__pydantic_serializer__.to_json(task, exclude_defaults=True)
        if page and (len(page) == _PAGE_TASKS or size + len(body) > MIB):
            yield _request(page)
            page, size = [], 0
        page.append(body)
        size += len(body)
    if page:
        yield _request(page)


def _request(tasks: Sequence[bytes]) -> bytes:
    parent = current_traceparent()
    traced = b',"traceparent":"%b"' % str(parent).encode() if parent else b""
    return b'{"tasks":[%b]%b}' % (b",".join(tasks), traced)
