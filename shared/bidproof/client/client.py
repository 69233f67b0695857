"""The requester's side of the market."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, closing, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack, overload

from nats.aio.msg import Msg
from pydantic import BaseModel

from bidproof.campaigns.requests import CampaignView
from bidproof.client import enroll
from bidproof.client.admin import Operations
from bidproof.client.campaigns import Campaign, list_campaigns
from bidproof.client.fields import EventQuery, TaskFields, TaskQuery
from bidproof.client.in_order import InOrder
from bidproof.client.results import Results
from bidproof.client.rows import Rows
from bidproof.client.run_options import RunOptions
from bidproof.client.submission import Submission
from bidproof.client.submitter import Submitter
from bidproof.client.tokens import Tokens
from bidproof.client.waiter import POLL_SECONDS, Watcher, event_subject
from bidproof.errors import BidproofError, Invalid, Unavailable, no_such_task
from bidproof.protocol import requests
from bidproof.protocol.base import Message
from bidproof.protocol.campaign_turns import TurnOf
from bidproof.protocol.files import FileRef
from bidproof.protocol.principals import Principal, Role
from bidproof.protocol.replies import Done
from bidproof.protocol.requests import Cancellation, Progress, Submitted
from bidproof.protocol.submissions import SubmissionView
from bidproof.protocol.tasks import Status, Task
from bidproof.protocol.tokens import WhoAmI, is_for_consultation
from bidproof.protocol.views import (
    Account,
    AgentView,
    Event,
    Involvement,
    Minute,
    Notice,
    TaskSummary,
    TaskView,
)
from bidproof.protocol.work import Chunk
from bidproof.transport import transfer
from bidproof.transport.bus import Bus
from bidproof.transport.settings import find_credentials, find_nats_url

# These are imported when they are used, since a batch needs neither and would start later.
if TYPE_CHECKING:
    from bidproof.client.decisions import Decisions
    from bidproof.client.log import Log

M = TypeVar("M", bound=Message)
Output = TypeVar("Output", bound=BaseModel)

_CONNECT_SECONDS = 3


class Client:
    """Submits tasks to the market, and reads what became of them.

        async with Client.connect() as client:
            submitted = await client.submit("word_count", {"text": "to be or not"})
            task = await client.wait(submitted.id)

    `name` and `role` say who you are connected as. An admin names another's task `requester/id`.
    More calls are grouped under `decisions`, `log`, `tokens` and `operations`.

    Each method names its own errors. Besides those, any call, here or on a handle, can raise:

    - `Invalid` if an argument is malformed, or a keyword is unknown.
    - `Forbidden` if your role may not make the call.
    - `Unavailable` if the market cannot answer within the client's `patience`.
    - `ServiceError` if a service fails in a way that waiting will not mend.
    """

    def __init__(self, bus: Bus, patience: float, name: str, role: str) -> None:
        self.name = name
        self.role = role
        self.tokens = Tokens(self._send)
        self._bus = bus
        self._patience = patience
        self._submitter = Submitter(bus, patience)
        self.operations = Operations(self._send)
        self._watcher = Watcher(
            bus, name, role, lambda get: self._send("get", get, requests.GetReply)
        )
        self.rows = Rows(self._send, name, self._submitter, self._watcher)

    @cached_property
    def log(self) -> "Log":
        """The signed record of outcomes: checkpoints, receipts, baselines and audits."""
        from bidproof.client.log import Log

        return Log(self._send, self.campaigns, self.campaign)

    @cached_property
    def decisions(self) -> "Decisions":
        """What waits for a person: disputes, approvals and other questions."""
        from bidproof.client.decisions import Decisions

        return Decisions(self._send)

    @classmethod
    @asynccontextmanager
    async def connect(
        cls, url: str | None = None, creds: str | Path | None = None, *, patience: float = 30
    ) -> AsyncIterator[Self]:
        """Open a client, for use in `async with`.

        `url` is the NATS server's address, and `creds` the path of a credentials file. They default
        to `BIDPROOF_NATS_URL` and `BIDPROOF_CREDS`, and then to the market that `bidproof dev`
        runs, as its admin. While the market cannot answer, each request is repeated for `patience`
        seconds.

        Raises `SetupError` if no market is set up, the credentials are unreadable or refused, or
        the server cannot be trusted; and `Unavailable` if the server cannot be reached.
        """
        bus = Bus(find_nats_url(url), find_credentials(creds))
        await bus.open(min(patience, _CONNECT_SECONDS))
        client = cls(bus, patience, bus.name, bus.credentials.role)
        try:
            yield client
        finally:
            await client.close()
            await bus.close()

    async def on_behalf_of(self, token: str) -> Self:
        """For the gateway: return a client with the rights of a token, on this same connection.

        Raises `Unauthorized` if the token is unknown, expired or revoked. A consultant's token is
        checked only when it is used.
        """
        bus = self._bus.bearing(token)
        if is_for_consultation(token):  # only the decisions service knows those
            return type(self)(bus, self._patience, "consultation", "consultation")
        caller = await bus.request("whoami", WhoAmI().to_json(), Principal, patience=self._patience)
        bus.speaks_for = caller.name
        return type(self)(bus, self._patience, caller.name, caller.role)

    async def close(self) -> None:
        """Make every `wait` and `results` under way raise `Unavailable`.

        Leaving `async with Client.connect()` does this for you, and also disconnects.
        """
        await self._watcher.close()

    async def submit(
        self, capability: str, input: Any = None, **terms: Unpack[TaskFields]
    ) -> Submitted:
        """Add one task, and return its id and status at once. `wait` gives the result.

        `capability` names the kind of work, and `input` is any JSON value. The keywords are the
        other fields of `Task`. Paths in `files` are uploaded first. Submitting the same `id` with
        the same content again adds nothing, and returns `created=False`.

        Raises:
        - `Invalid` if a field is unknown or has a bad value, or a file cannot be read.
        - `Conflict` if the id belongs to a task with other content.
        - `NotFound` if a needed task, a `FileRef`'s upload, or the campaign or lane is unknown.
        - `TooLarge` if the task, a file, or all that you have stored passes its limit.
        - `Unavailable` if you are at your limit of open tasks, and no room comes in time.
        """
        if isinstance(files := terms.get("files"), Mapping):
            terms["files"] = {
                name: await self.upload(file) if isinstance(file, str | Path) else file
                for name, file in files.items()
            }
        task = Task.from_python({"capability": capability, "input": input, **terms})
        return (await self.submit_many([task]))[0]

    async def submit_many(self, tasks: Iterable[Task | Mapping[str, Any]]) -> list[Submitted]:
        """Add several tasks, and return the id and status of each in the order given.

        Each is a `Task` or a dict of its fields; `upload` any files first. They may need each other
        in any order. All are checked first, so if one is refused, none is added. If a large batch
        is cut off midway, the error says how many were added: submit all again.

        Raises what `submit` does, `Invalid` if the needs form a cycle, and `TooLarge` if there are
        more tasks than you may have open at once.
        """
        return await self._submitter.submit(tasks)

    @overload
    async def run(
        self,
        rows: str | Path | Iterable[Any],
        capability: str | None = None,
        *,
        output: type[Output],
        **options: Unpack[RunOptions],
    ) -> Results[Output]: ...
    @overload
    async def run(
        self,
        rows: str | Path | Iterable[Any],
        capability: str | None = None,
        *,
        output: None = None,
        **options: Unpack[RunOptions],
    ) -> Results[Any]: ...
    async def run(
        self,
        rows: str | Path | Iterable[Any],
        capability: str | None = None,
        *,
        output: type[BaseModel] | None = None,
        **options: Unpack[RunOptions],
    ) -> Results[Any]:
        """Do a batch as `bidproof submit --wait` does, and return the results in the rows' order.

        `rows` is a path, a pandas or Polars frame, or any iterable of JSON values. With
        `capability` each row is an input, and without it a whole task. `output` is a pydantic
        class, which gives the outputs' schema and their type. The keywords are the command's
        options, and `progress`.

        The same call resumes, and reuses every result that still stands. Rows that failed, are
        disputed or were stopped by a limit are returned like any other. Cancelling the call writes
        `out`, and leaves the tasks to go on.

        Raises `Invalid` before any work if a row or an option is wrong.
        """
        from bidproof.batch.python.call import Call, as_raised  # which is built on this class

        try:
            return await Call(rows, capability, output, options).do(self)
        except BidproofError as error:
            raise as_raised(error, rows) from None

    async def precheck(
        self, fingerprints: Mapping[str, str], needs: Sequence[str], turns: Sequence[TurnOf] = ()
    ) -> None:
        """Check that tasks could be submitted, without adding any.

        `fingerprints` maps each id to its `Task.fingerprint`. `needs` are ids that must exist
        already, and `turns` the campaign lanes that the tasks name.

        Raises `Conflict` if an id belongs to a task with other content, and `NotFound` if a need, a
        campaign or a lane is unknown.
        """
        await self._submitter.precheck(fingerprints, needs, turns)

    async def upload(self, path: str | Path) -> FileRef:
        """Store a file, and return the reference to put in a task's `files`.

        An upload that was cut off resumes where it stopped. Raises `Invalid` if the file cannot be
        read or changes meanwhile, and `TooLarge` if it passes 256 MiB or your storage limit.
        """
        file = await asyncio.to_thread(FileRef.of, Path(path))
        await transfer.upload(self._bus, Path(path), file, self._patience)
        return file

    async def download(self, id: str, file: FileRef, path: str | Path) -> None:
        """Save a file of the task `id` at `path`, replacing what is there.

        `file` comes from the task's `files` or `output_files`, or from one of its `answers`.

        Raises `NotFound` if there is no such task, `Forbidden` if it has no such file that you may
        read, and `Conflict` if what arrives has the wrong hash. `path` is then untouched.
        """
        await transfer.download(lambda offset: self.chunk(id, file, offset), file, Path(path))

    async def chunk(self, id: str, file: FileRef, offset: int) -> Chunk:
        """Return one mebibyte of a task's file, in base64. `download` saves a whole file.

        Raises `NotFound` if there is no such task or no chunk starts at `offset`, and `Forbidden`
        if the task has no such file that you may read.
        """
        request = requests.Download(id=id, sha256=file.sha256, offset=offset)
        return await self._send("download", request, Chunk)

    async def get(self, id: str) -> TaskView:
        """Return a task as it is now. If it is waiting, its `waiting` says why.

        Raises `NotFound` if there is no such task that you may see.
        """
        reply = await self.look_up([id])
        if id not in reply.tasks:
            raise no_such_task(id)
        return reply.tasks[id]

    async def look_up(self, ids: Sequence[str]) -> requests.GetReply:
        """Return up to 1,000 tasks as they are now, by id, in the reply's `tasks`.

        Ids that name no task are in its `unknown`. Those that did not fit are in `left_out`: ask
        for them again.
        """
        return await self._send(
            "get", requests.Get.from_python({"ids": list(ids)}), requests.GetReply
        )

    async def wait(self, id: str, timeout: float | None = None) -> TaskView:
        """Wait until a task is accepted, failed, cancelled or disputed, and return it.

        A task that failed is returned like any other, so read its `status`. The wait goes on
        through an outage of the market.

        Raises `NotFound` if there is no such task, `ServiceError` if a service's fault has left it
        stuck, and `TimeoutError` after `timeout` seconds. The task itself carries on.
        """
        return await asyncio.wait_for(self._watcher.settled(id), timeout)

    async def results(self, ids: Iterable[str]) -> AsyncGenerator[TaskView]:
        """Wait for each task as `wait` does, with its errors, and yield them in the order given."""
        with closing(InOrder(self._watcher.settled, ids)) as views:
            views.release()
            async for view in views:
                yield view

    async def cancel(self, id: str) -> Cancellation:
        """Stop a task. The reply's `won` is false if it had already been accepted or had failed.

        Raises `NotFound` if there is no such task.
        """
        return await self._send("cancel", requests.OneTask.from_python({"id": id}), Cancellation)

    async def retry(self, id: str) -> requests.Retried:
        """Start a failed, disputed or cancelled task again, and return its new revision and status.

        Raises `NotFound` if there is no such task, and `Conflict` if it has another status or was
        pruned.
        """
        request = requests.Retry(id=id, revision=(await self.get(id)).revision)
        return await self._send("retry", request, requests.Retried)

    def submission(self, name: str) -> Submission:
        """Return a handle to read, limit, pause or cancel the tasks with this `submission`."""
        return Submission(name, self._bus, self._patience)

    async def submissions(self, *, everyone: bool = False) -> AsyncGenerator[SubmissionView]:
        """Yield your submissions in order of name, each with its limits and what it has used.

        With `everyone`, an admin gets those of every requester.
        """
        query = requests.ListSubmissions(everyone=everyone)
        while page := (await self._send("submissions", query, requests.SubmissionPage)).submissions:
            for submission in page:
                yield submission
            query = requests.ListSubmissions(
                everyone=everyone, after=page[-1].name, after_requester=page[-1].requester
            )

    def campaign(self, id: str) -> Campaign:
        """Return a handle to create or read a campaign. Another's is named `requester/id`."""
        return Campaign(id, self._bus, self._patience)

    def campaigns(self) -> AsyncGenerator[CampaignView]:
        """Yield campaigns in order of name.

        A requester gets its own, an agent those in which it has a lane, and an admin all.
        """
        return list_campaigns(self._bus, self._patience)

    async def accounts(self) -> list[Account]:
        """Return the credit balances of your owner or, if you are an admin, of every owner."""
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
        search: str | None = None,
        needs: str | None = None,
        agent: str | None = None,
        involvement: Involvement | None = None,
    ) -> AsyncGenerator[TaskSummary]:
        """Yield a summary of each task that matches all the filters given, newest first.

        `search` is the beginning of an id, and `needs` is the id of a task that they need.
        `agent` gives the settled tasks that it did or checked. With it, `involvement` gives those
        that it `did` or `checked`, or those in which its result was `rejected` or `corrected`.

        An admin sees everyone's tasks. Anyone else who names another `requester` gets `Forbidden`.
        """
        query: TaskQuery = {
            "status": status,
            "capability": capability,
            "submission": submission,
            "requester": requester,
            "search": search,
            "needs": needs,
            "agent": agent,
            "involvement": involvement,
        }
        while True:
            page = await self.task_page(**query)
            for task in page.tasks:
                yield task
            if page.next is None:
                return
            query["before"] = page.next

    async def task_page(self, **query: Unpack[TaskQuery]) -> requests.TaskPage:
        """Return one page of what `tasks` yields: `limit` of them, by default 100, at most 1,000.

        For the next page, pass the reply's `next` as `before`. It is None on the last page.
        """
        return await self._send("tasks", requests.ListTasks.from_python(query), requests.TaskPage)

    async def activity(self, minutes: int = 60) -> list[Minute]:
        """Return counts of what happened to your tasks in each recent minute, oldest first.

        `minutes` is at most 1,440, a day.
        """
        query = requests.AskActivity.from_python({"minutes": minutes})
        return (await self._send("activity", query, requests.Activity)).minutes

    async def progress(
        self, submission: str | None = None, *, requester: str | None = None
    ) -> Progress:
        """Count your tasks by status, or those of one submission, and say why some are waiting.

        An admin counts everyone's, unless it names a `requester`.
        """
        query = requests.AskProgress.from_python({"submission": submission, "requester": requester})
        return await self._send("progress", query, Progress)

    async def history(self, id: str) -> list[Event]:
        """Return all that has happened to one task, oldest first.

        Raises `NotFound` if there is no such task.
        """
        history: list[Event] = []
        while page := await self.event_page(after=history[-1].cursor if history else 0, task=id):
            history += page
        return history

    async def events(self, after: int = 0) -> AsyncGenerator[Event]:
        """Yield the events of your tasks, each once and in order, then new ones as they happen.

        To carry on from an earlier run, pass the last event's `cursor` as `after`. It goes on
        through an outage, and raises `Unavailable` only once the connection is closed.
        """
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
        """Yield the notices that are waiting for your owner, then stop.

        The market deletes each page of notices once you have read past it.
        """
        received: list[int] = []
        while True:
            fetch = requests.FetchNotices(received=received)
            page = await self._send("notices", fetch, requests.NoticePage)
            if not page.notices:
                return
            for notice in page.notices:
                yield notice
            received = [notice.number for notice in page.notices]

    async def agents(
        self, *, refresh: str | None = None, with_tasks: bool = False
    ) -> list[AgentView]:
        """Return the market's agents: whether each is online, and what it offers.

        An offer may be a heartbeat old. With a capability as `refresh`, its agents are asked now.
        `with_tasks` fills in each capability's `tasks`: how many it did, checked, and got wrong.
        """
        query = requests.ListAgents.from_python({"refresh": refresh})
        agents = (await self._send("agents", query, requests.AgentList)).agents
        if not with_tasks:
            return agents
        counts = await self._send(
            "agent_tasks", requests.CountAgentTasks(), requests.AgentTaskCounts
        )
        return [agent.with_tasks(counts.agents.get(agent.principal.name, {})) for agent in agents]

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
        """As an admin, add a principal (an agent or a user) and write its credentials to `out`.

        If `out` already holds that principal's credentials, its registration is updated.

        - `owner` is whose account it uses. An agent must have one, since agents of one owner never
          check each other. For other roles it defaults to `name`.
        - `capabilities` maps each kind of work that an agent may do to its score, from 0 to 1.
        - `family` groups agents that are likely to make the same mistakes, such as one model's.
        - `pools` names the pools whose tasks it may see.
        - `public_key` enrols a key that was made elsewhere. `out` then gets only the JWT.

        Raises `Conflict` if `out` holds another's secret, the key belongs to another name, or the
        name was revoked or is enrolled with another key or role.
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
        """As an admin, cut a principal off for good, and free the work that it holds.

        Raises `NotFound` if nobody has that name, and `Conflict` if it is your own.
        """
        await self._send("revoke", requests.Revoke.from_python({"name": name}), Done)

    async def event_page(self, **query: Unpack[EventQuery]) -> list[Event]:
        """Return up to 500 events `after` a cursor, oldest first, without waiting for more.

        With `task`, only that task's. Raises `NotFound` if there is no such task.
        """
        page = await self._send(
            "events", requests.ListEvents.from_python(query), requests.EventPage
        )
        return page.events

    async def _send(
        self, verb: str, request: Message, reply: type[M], token: str | None = None
    ) -> M:
        bus = self._bus if token is None else self._bus.bearing(token)
        return await bus.request(verb, request.to_json(), reply, patience=self._patience)
