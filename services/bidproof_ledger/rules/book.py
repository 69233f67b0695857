"""The ledger's state. Only the tasks in the market stay in memory between batches."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

from bidproof.errors import NotFound
from bidproof.files import FileRef
from bidproof.identity import Key
from bidproof.limits import MAX_INLINE_BYTES
from bidproof.operations import Prune
from bidproof.principals import Principal
from bidproof.proofs.checkpoints import Checkpoint, log_name
from bidproof.runtime.config import Tuning
from bidproof.runtime.internal import Reply, SignedAnswer
from bidproof.runtime.state import State
from bidproof.runtime.tables import Journal, Table
from bidproof_ledger.campaigns.rules.state import Campaigns
from bidproof_ledger.rules import records
from bidproof_ledger.rules.allowance import rounds_allowed
from bidproof_ledger.rules.records import Submission, TaskRecord, submission_key

TaskId = tuple[str, str]  # requester and id

C = TypeVar("C")

_SUBMISSIONS_KEPT = 1000


def meanings(sender: Principal, name: str) -> list[TaskId]:
    """The tasks that a name could mean, likeliest first. Admins and arbiters name others' too."""
    requester, slash, id = name.partition("/")
    qualified = slash and (sender.role in ("admin", "arbiter") or requester == sender.name)
    return [(sender.name, name), (requester, id)] if qualified else [(sender.name, name)]


@dataclass
class Page(Generic[C]):
    """The next tasks of a chore that is too long for one batch."""

    chore: C
    tasks: list[TaskRecord]
    # Where the following page begins, or None after the last.
    next: int | None


@dataclass
class Fetched:
    """What was read for the batch at hand, besides the tasks that its messages name."""

    backlog_front: list[TaskRecord] = field(default_factory=list)
    overdue: list[TaskRecord] = field(default_factory=list)
    waits: list[records.Wait] = field(default_factory=list)
    # Ended tasks that have no open waits besides those.
    ended: list[int] = field(default_factory=list)
    sweep: Page[records.Sweep] | None = None
    suspicion: Page[records.Suspicion] | None = None
    correction: Page[records.Correction] | None = None
    # By task, for those that are to be checked again, disputed or decided.
    answers: dict[int, list[SignedAnswer]] = field(default_factory=dict)
    exposed: dict[int, list[str]] = field(default_factory=dict)
    log_has_lost_entries: bool = False
    # Each page's chore is the size of its tasks' inputs, and the index that its entries lie below.
    prunable: dict[Prune, Page[tuple[dict[int, int], int]]] = field(default_factory=dict)
    uploaded: set[tuple[str, str, int]] = field(default_factory=set)

    def lacks(self, principal: str, files: dict[str, FileRef]) -> str | None:
        """The name of a file that this principal has not uploaded, if there is one."""
        missing = (
            n for n, f in files.items() if (principal, f.sha256, f.size) not in self.uploaded
        )
        return next(missing, None)


class Book(State):
    def __init__(
        self, tuning: Tuning, deployment: str, account: Key, log_key: Key, first_admin: Principal
    ) -> None:
        super().__init__(tuning, deployment)
        self.account = account
        self.log_key = log_key
        self.first_admin = first_admin

        self.specs = Journal("specs", TaskRecord)
        self.answers = Journal("answers", records.AnswerRow)
        self.events = Journal("events", records.EventRow)
        self.log = Journal("log", records.LogRow)
        self.attachments = Journal("attachments", records.Attachment)
        self.pruned = Journal("pruned", records.Pruned)
        self.needs = Journal("needs", records.NeedRow)
        self.transfers = Journal("transfers", records.Transfer)

        self.accounts: Table[str, records.AccountRow] = Table(
            "accounts", records.AccountRow, "name"
        )
        self.sweeps: Table[str, records.Sweep] = Table("sweeps", records.Sweep, "key")
        self.suspicions: Table[str, records.Suspicion] = Table(
            "suspicions", records.Suspicion, "key"
        )
        self.corrections: Table[int, records.Correction] = Table(
            "corrections", records.Correction, "number"
        )
        self.log_head: Table[str, records.LogHead] = Table("log_head", records.LogHead, "origin")
        self.usage: Table[str, records.Usage] = Table("usage", records.Usage, "requester")
        self.counters: Table[str, records.Counter] = Table("counters", records.Counter, "name")
        self.lanes: Table[str, records.Lane] = Table("lanes", records.Lane, "key")
        self.ended: Table[int, records.Ended] = Table("ended", records.Ended, "number")

        self.tasks: Table[int, TaskRecord] = Table("tasks", TaskRecord, "number", resident=False)
        self.submissions: Table[str, Submission] = Table(
            "submissions", Submission, "key", resident=False
        )
        self.backlog: Table[int, records.Queued] = Table(
            "backlog", records.Queued, "number", resident=False
        )
        self.waits: Table[str, records.Wait] = Table("waits", records.Wait, "key", resident=False)
        self.deadlines: Table[int, records.Deadline] = Table(
            "deadlines", records.Deadline, "number", resident=False
        )
        self.notices: Table[int, records.KeptNotice] = Table(
            "notices", records.KeptNotice, "number", resident=False
        )
        self.reliance: Table[str, records.Reliance] = Table(
            "reliance", records.Reliance, "key", resident=False
        )

        self.campaigns = Campaigns()
        self.activity: Table[str, records.ActivityRow] = Table(
            "activity", records.ActivityRow, "key", resident=False
        )

        self.this_minute: dict[str, records.ActivityRow] = {}
        self.has_read_market = False
        self.last_signed: tuple[Checkpoint, str] | None = None
        self.next_deadline = 0.0
        self.by_id: dict[TaskId, TaskRecord] = {}
        # Tasks whose checks wait for a limit to allow more.
        self.wanting: dict[int, TaskRecord] = {}
        self.fetched = Fetched()
        self._visiting: list[TaskRecord] = []

    @property
    def head(self) -> records.LogHead:
        return next(iter(self.log_head.values()), None) or records.LogHead(
            log_name(self.deployment)
        )

    def hold(self, task: TaskRecord) -> TaskRecord:
        """Have a task in memory, for this batch at least."""
        task = self.by_id[task.requester, task.id] = self.tasks.remember(task)
        self._visiting.append(task)
        if task.wanted:
            self.wanting[task.number] = task
        return task

    def changed(self, task: TaskRecord) -> None:
        self._visiting.append(self.tasks.put(task))

    def current(self, reply: Reply) -> TaskRecord | None:
        """The task that a reply is about, unless it has moved on while that was on its way."""
        task = self.tasks.get(reply.number)
        return task if task and task.in_market and task.attempt == reply.attempt else None

    def named(self, sender: Principal, name: str) -> TaskRecord:
        for meaning in meanings(sender, name):
            if task := self.by_id.get(meaning):
                return task
        raise NotFound(f"there is no task {name!r}")

    def submission_of(self, task: TaskRecord) -> Submission:
        key = submission_key(task.requester, task.submission)
        return self.submissions.get(key) or self.submissions.remember(
            Submission(key, task.requester, task.submission or "")
        )

    def usage_of(self, requester: str) -> records.Usage:
        """For changing: it is written with the batch."""
        return self.usage.put(self.usage.get(requester) or records.Usage(requester))

    def backlog_size(self) -> int:
        return sum(usage.open_tasks for usage in self.usage.values())

    def count(self, name: str) -> int:
        """The next number of a series. A rollback takes it back, so a series has no gaps."""
        counter = self.counters.put(self.counters.get(name) or records.Counter(name))
        counter.value += 1
        return counter.value

    def is_cancelling(self, submission: str) -> bool:
        return submission in self.sweeps and self.sweeps[submission].action == "cancel"

    def may_start_round(self, lane: records.Lane) -> bool:
        return self._rounds_allowed(lane) >= 1

    def room_in(self, lane: records.Lane) -> int:
        return int(min(self.tuning.lane_window - lane.in_market, self._rounds_allowed(lane)))

    def lanes_with_room(self) -> dict[str, int]:
        waiting = (lane for lane in self.lanes.values() if lane.backlog)
        return {lane.key: room for lane in waiting if (room := self.room_in(lane)) > 0}

    def _rounds_allowed(self, lane: records.Lane) -> float:
        if self.is_cancelling(lane.submission):
            return 0
        return rounds_allowed(self.submissions[lane.submission], lane)[0]

    def has_chores(self, now: float) -> bool:
        begun = self.ended or self.sweeps or self.suspicions or self.corrections
        return bool(begun or now >= self.next_deadline or self.lanes_with_room())

    def trim(self) -> None:
        for task in self._visiting:
            if not task.in_market:
                self.tasks.pop(task.number, None)
                self.by_id.pop((task.requester, task.id), None)
            elif task.input_json and len(task.input_json) > MAX_INLINE_BYTES:
                task.input_json = None
        self._visiting = []
        self.campaigns.trim()
        self.fetched = Fetched()
        for table in (
            self.backlog,
            self.waits,
            self.deadlines,
            self.notices,
            self.reliance,
            self.activity,
        ):
            table.clear()
        if len(self.submissions) > len(self.lanes) + _SUBMISSIONS_KEPT:
            for key in self.submissions.keys() - {lane.submission for lane in self.lanes.values()}:
                del self.submissions[key]
