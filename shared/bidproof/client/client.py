"""The requester's side of the market."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

from nats.aio.msg import Msg
from pydantic_core import to_json

from bidproof.campaigns.requests import CampaignView
from bidproof.client import enroll
from bidproof.client.admin import Operations
from bidproof.client.campaigns import Campaign, list_campaigns
from bidproof.client.decisions import Decisions
from bidproof.client.log import Log
from bidproof.client.submission import Submission
from bidproof.client.tokens import Tokens
from bidproof.client.waiter import POLL_SECONDS, Watcher, event_subject
from bidproof.errors import BidproofError, Conflict, Invalid, Unavailable, no_such_task
from bidproof.protocol import requests
from bidproof.protocol.base import Message
from bidproof.protocol.files import FileRef
from bidproof.protocol.limits import MAX_PAGE_ITEMS, MIB
from bidproof.protocol.principals import Principal, Role
from bidproof.protocol.replies import Done
from bidproof.protocol.requests import Cancellation, Progress, Submitted
from bidproof.protocol.submissions import SubmissionView
from bidproof.protocol.tasks import Status, Task, needed_first
from bidproof.protocol.tokens import WhoAmI, is_for_consultation
from bidproof.protocol.turns import TurnOf
from bidproof.protocol.views import Account, AgentView, Event, Minute, Notice, TaskSummary, TaskView
from bidproof.protocol.work import Chunk
from bidproof.transport import transfer
from bidproof.transport.bus import Bus
from bidproof.transport.settings import find_credentials, find_nats_url

M = TypeVar("M", bound=Message)

_CONNECT_SECONDS = 3
_PAGE_TASKS = 500
_RESULTS_AHEAD = 1000


class Client:
    """Submits tasks and reads what became of them. Open one with `Client.connect()`."""

    def __init__(self, bus: Bus, patience: float, name: str, role: str) -> None:
        self.name = name
        self.role = role
        self.tokens = Tokens(self._send)
        self._bus = bus
        self._patience = patience
        self.operations = Operations(self._send)
        self.log = Log(self._send, self.campaigns, self.campaign)
        self.decisions = Decisions(self._send)
        self._watcher = Watcher(
            bus, name, role, lambda get: self._send("get", get, requests.GetReply)
        )

    @classmethod
    @asynccontextmanager
    async def connect(
        cls, url: str | None = None, creds: str | Path | None = None, *, patience: float = 30
    ) -> AsyncIterator[Self]:
        """Connect as the principal of `creds`. A request is repeated for `patience` seconds."""
        bus = Bus(find_nats_url(url), find_credentials(creds))
        await bus.open(min(patience, _CONNECT_SECONDS))
        client = cls(bus, patience, bus.name, bus.credentials.role)
        try:
            yield client
        finally:
            await client.close()
            await bus.close()

    async def on_behalf_of(self, token: str) -> Self:
        """For the gateway: a client with the rights of a token, on this connection."""
        bus = self._bus.bearing(token)
        if is_for_consultation(token):  # only the decisions service knows those
            return type(self)(bus, self._patience, "consultation", "consultation")
        caller = await bus.request("whoami", WhoAmI().to_json(), Principal, patience=self._patience)
        bus.speaks_for = caller.name
        return type(self)(bus, self._patience, caller.name, caller.role)

    async def close(self) -> None:
        """End its waits. A client from `connect` does this by itself."""
        await self._watcher.close()

    async def submit(self, capability: str, input: Any = None, **terms: Any) -> Submitted:
        """Add one task. `terms` are the other fields of `Task`, such as `id` and `verify`.

        `files` may map names to paths, which are uploaded first.
        """
        if isinstance(files := terms.get("files"), Mapping):
            terms["files"] = {
                name: await self.upload(file) if isinstance(file, str | Path) else file
                for name, file in files.items()
            }
        task = Task.from_python({"capability": capability, "input": input, **terms})
        return (await self.submit_many([task]))[0]

    async def submit_many(self, tasks: Iterable[Task | Mapping[str, Any]]) -> list[Submitted]:
        """Add tasks, which may need each other in any order. If one is refused, none is added."""
        given = [_as_task(task, place) for place, task in enumerate(tasks)]
        by_id: dict[str, Task] = {}
        for task in given:
            first = by_id.setdefault(task.id, task)
            if first is not task and first.fingerprint != task.fingerprint:
                raise Conflict(f"two different tasks have the id {task.id!r}")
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
                raise type(error)(f"{error}. {added}") from None
            submitted.update((task.id, task) for task in reply.tasks)
        return [submitted[task.id] for task in given]

    async def precheck(
        self, fingerprints: Mapping[str, str], needs: Sequence[str], turns: Sequence[TurnOf] = ()
    ) -> None:
        """Raise what submitting would: an id taken by other content, or an unknown need or lane."""
        await self._precheck(fingerprints, needs, turns)

    async def _precheck(
        self, fingerprints: Mapping[str, str], needs: Sequence[str], turns: Sequence[TurnOf]
    ) -> set[str]:
        """Returns the ids that the ledger holds already."""
        pairs, held = list(fingerprints.items()), set()
        for start in range(0, max(len(pairs), len(needs), len(turns)), MAX_PAGE_ITEMS):
            page = slice(start, start + MAX_PAGE_ITEMS)
            check = requests.Precheck(
                fingerprints=dict(pairs[page]), needs=list(needs[page]), turns=list(turns[page])
            )
            held.update((await self._send("precheck", check, requests.Prechecked)).held)
        return held

    async def _precheck_all(self, tasks: Mapping[str, Task], outside: Sequence[str]) -> None:
        """Meet every refusal before the first of several requests adds anything."""
        turns = list({task.campaign for task in tasks.values() if task.campaign})
        held = await self._precheck({id: t.fingerprint for id, t in tasks.items()}, outside, turns)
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
            await self._send("precheck", check, Done)

    async def upload(self, path: str | Path) -> FileRef:
        """Store a file for tasks to name in `files`. An interrupted upload resumes."""
        file = await asyncio.to_thread(FileRef.of, Path(path))
        await transfer.upload(self._bus, Path(path), file, self._patience)
        return file

    async def download(self, id: str, file: FileRef, path: str | Path) -> None:
        """Save one of a task's `files` or `output_files`, or a file of one of its `answers`."""
        await transfer.download(lambda offset: self.chunk(id, file, offset), file, Path(path))

    async def chunk(self, id: str, file: FileRef, offset: int) -> Chunk:
        """The part of such a file that starts at a multiple of `FILE_CHUNK_BYTES`."""
        request = requests.Download(id=id, sha256=file.sha256, offset=offset)
        return await self._send("download", request, Chunk)

    async def get(self, id: str) -> TaskView:
        """A task as it stands now, with the reason if it waits."""
        reply = await self.look_up([id])
        if id not in reply.tasks:
            raise no_such_task(id)
        return reply.tasks[id]

    async def look_up(self, ids: Sequence[str]) -> requests.GetReply:
        """Up to 1,000 tasks as they stand now."""
        return await self._send(
            "get", requests.Get.from_python({"ids": list(ids)}), requests.GetReply
        )

    async def wait(self, id: str, timeout: float | None = None) -> TaskView:
        """Return the task once it is final or disputed. Raises `TimeoutError` after `timeout`."""
        return await asyncio.wait_for(self._watcher.settled(id), timeout)

    async def results(self, ids: Iterable[str]) -> AsyncGenerator[TaskView]:
        """Wait for each task, and yield them in the order given."""
        ahead: deque[asyncio.Future[TaskView]] = deque()
        try:
            for id in ids:
                ahead.append(self._watcher.settled(id))
                if len(ahead) >= _RESULTS_AHEAD:
                    yield await ahead.popleft()
            while ahead:
                yield await ahead.popleft()
        finally:
            for future in ahead:
                future.cancel()

    async def cancel(self, id: str) -> Cancellation:
        """Stop a task. `won` is false if it had already been accepted or had failed."""
        return await self._send("cancel", requests.OneTask.from_python({"id": id}), Cancellation)

    async def retry(self, id: str) -> requests.Retried:
        """Do a failed, disputed or cancelled task again, as a new revision."""
        request = requests.Retry(id=id, revision=(await self.get(id)).revision)
        return await self._send("retry", request, requests.Retried)

    def submission(self, name: str) -> Submission:
        """The handle by which one of this principal's submissions is limited, paused or read."""
        return Submission(name, self._bus, self._patience)

    async def submissions(self) -> AsyncGenerator[SubmissionView]:
        """This principal's submissions, by name."""
        query = requests.ListSubmissions()
        while page := (await self._send("submissions", query, requests.SubmissionPage)).submissions:
            for submission in page:
                yield submission
            query = requests.ListSubmissions(after=page[-1].name)

    def campaign(self, id: str) -> Campaign:
        """The handle of a campaign and its evidence. Another's is named `requester/id`."""
        return Campaign(id, self._bus, self._patience)

    def campaigns(self) -> AsyncGenerator[CampaignView]:
        """By name: a requester's own, those in which an agent has a lane, or all for an admin."""
        return list_campaigns(self._bus, self._patience)

    async def accounts(self) -> list[Account]:
        """The balances of this principal's owner or, for an admin, all."""
        return (
            await self._send("accounts", requests.ListAccounts(), requests.AccountList)
        ).accounts

    async def tasks(
        self,
        *,
        status: Status | None = None,
        capability: str | None = None,
        submission: str | None = None,
        requester: str | None = None,
    ) -> AsyncGenerator[TaskSummary]:
        """Tasks that match, newest first. Only an admin sees those of other requesters."""
        query: dict[str, Any] = {
            "status": status,
            "capability": capability,
            "submission": submission,
            "requester": requester,
        }
        while True:
            page = await self.task_page(**query)
            for task in page.tasks:
                yield task
            if page.next is None:
                return
            query["before"] = page.next

    async def task_page(self, **query: Any) -> requests.TaskPage:
        """One page of `tasks`. It also takes `search`, an id's beginning, `before` and `limit`."""
        return await self._send("tasks", requests.ListTasks.from_python(query), requests.TaskPage)

    async def activity(self, minutes: int = 60) -> list[Minute]:
        """What happened in each of the last minutes, oldest first."""
        query = requests.AskActivity.from_python({"minutes": minutes})
        return (await self._send("activity", query, requests.Activity)).minutes

    async def progress(self, submission: str | None = None) -> Progress:
        """Count the tasks of a submission, or all, by status, and say why some wait."""
        query = requests.AskProgress.from_python({"submission": submission})
        return await self._send("progress", query, Progress)

    async def history(self, id: str) -> list[Event]:
        """All that has happened to one task, oldest first."""
        history: list[Event] = []
        while page := await self.event_page(after=history[-1].cursor if history else 0, task=id):
            history += page
        return history

    async def events(self, after: int = 0) -> AsyncGenerator[Event]:
        """Each event after a cursor, in order and once, then new ones as they happen."""
        news = asyncio.Event()

        async def on_event(_: Msg) -> None:
            news.set()

        async with self._bus.listening(event_subject(self.name, self.role, "*"), on_event):
            while True:
                news.clear()
                page: list[Event] = []
                with suppress(Unavailable):
                    page = await self.event_page(after=after)
                for event in page:
                    after = event.cursor
                    yield event
                if not page:
                    if self._bus.nats.is_closed:
                        raise Unavailable("the client was closed")
                    with suppress(TimeoutError):
                        await asyncio.wait_for(news.wait(), POLL_SECONDS)

    async def notices(self) -> AsyncGenerator[Notice]:
        """The notices kept for this principal's owner. Each page is dropped once it is read."""
        received: list[int] = []
        while True:
            fetch = requests.FetchNotices(received=received)
            page = await self._send("notices", fetch, requests.NoticePage)
            if not page.notices:
                return
            for notice in page.notices:
                yield notice
            received = [notice.number for notice in page.notices]

    async def agents(self) -> list[AgentView]:
        return (await self._send("agents", requests.ListAgents(), requests.AgentList)).agents

    async def enroll(
        self,
        name: str,
        role: Role,
        out: str | Path,
        *,
        owner: str | None = None,
        capabilities: Mapping[str, float] | None = None,
        family: str | None = None,
        pools: Sequence[str] = (),
        public_key: str | None = None,
    ) -> None:
        """Register a principal and write its credentials. If `out` holds them, update it.

        With `public_key` the secret stays where it was made, and `out` gets the JWT alone.
        """
        if owner is None and role == "agent":
            raise Invalid("an agent needs an owner: agents of one owner never check each other")
        registration = {
            "name": name,
            "role": role,
            "owner": owner or name,
            "capabilities": dict(capabilities or {}),
            "family": family,
            "pools": list(pools),
        }
        await enroll.enroll(self._send, registration, Path(out), public_key)

    async def revoke(self, name: str) -> None:
        """Cut a principal off for good, and free the work that it holds."""
        await self._send("revoke", requests.Revoke.from_python({"name": name}), Done)

    async def event_page(self, **query: Any) -> list[Event]:
        """The next events `after` a cursor, of one `task` or of all, without waiting."""
        page = await self._send(
            "events", requests.ListEvents.from_python(query), requests.EventPage
        )
        return page.events

    async def _send(
        self, verb: str, request: Message, reply: type[M], token: str | None = None
    ) -> M:
        bus = self._bus if token is None else self._bus.bearing(token)
        return await bus.request(verb, request.to_json(), reply, patience=self._patience)


def _as_task(task: Task | Mapping[str, Any], place: int) -> Task:
    try:
        return task if isinstance(task, Task) else Task.from_python(dict(task))
    except BidproofError as error:
        raise type(error)(f"the task at index {place}: {error}") from None


def _pages(tasks: Iterable[Task]) -> Iterator[bytes]:
    """The bodies of `submit` requests: each about a mebibyte at most, or a single task."""
    page: list[bytes] = []
    size = 0
    for task in tasks:
        body = task.__pydantic_serializer__.to_json(task, exclude_defaults=True)
        if page and (len(page) == _PAGE_TASKS or size + len(body) > MIB):
            yield b'{"tasks":[%b]}' % b",".join(page)
            page, size = [], 0
        page.append(body)
        size += len(body)
    if page:
        yield b'{"tasks":[%b]}' % b",".join(page)
