"""The ledger's state. Only the tasks in the market stay in memory between batches."""

import math
from collections import Counter
from dataclasses import astuple, dataclass, field
from typing import Any, Generic, TypeVar

from bidproof.errors import no_such_task
from bidproof.market.messages import Reply, SignedAnswer
from bidproof.proofs.checkpoints import Checkpoint, log_name
from bidproof.protocol.admin import Prune
from bidproof.protocol.files import FileRef
from bidproof.protocol.for_each import Item
from bidproof.protocol.keys import Key
from bidproof.protocol.limits import KIB
from bidproof.protocol.principals import Principal
from bidproof.runtime.config import Tuning
from bidproof.runtime.core.state import State
from bidproof.runtime.core.tables import Journal, Table
from bidproof_ledger import rows as rows
from bidproof_ledger.campaigns.state import Campaigns
from bidproof_ledger.rows.submissions import ShareRow, Submission
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules.money.limits import rounds_allowed

TaskId = tuple[str, str]  # requester and id

C = TypeVar("C")

MAX_LANES = 1000  # of one requester
_WINDOWS_IN_MARKET = 5
_LEAST_WINDOW = 4
_BYTES_PER_PLACE = 8 * KIB
_SUBMISSIONS_KEPT = 1000


def meanings(sender: Principal, name: str) -> list[TaskId]:
    """The tasks that a name could mean, likeliest first. Admins and arbiters name others' too."""
    requester, slash, id = name.partition("/")
    qualified = slash and (sender.role in ("admin", "arbiter") or requester == sender.name)
    return [(sender.name, name), (requester, id)] if qualified else [(sender.name, name)]


@dataclass
class Page(Generic[C]):
    """The next tasks of a chore that is too long for one batch."""

    job: C
    tasks: list[TaskRecord]
    # Where the following page begins, or None after the last.
    next: int | None


@dataclass
class Pruning:
    input_bytes: dict[int, int]  # by task
    below: int  # the index in the log that their entries lie below


@dataclass
class Family:
    """A task with `for_each` that is due."""

    number: int
    source: str | None = None  # the hash of the result that its items are from
    items: list[Item] = field(default_factory=list)
    fault: str | None = None  # why that result has no items
    places: dict[int, int] = field(default_factory=dict)  # of the children that it has


@dataclass
class Fetched:
    """What was read for the batch at hand, besides the tasks that its messages name."""

    backlog_front: list[TaskRecord] = field(default_factory=list)
    overdue: list[TaskRecord] = field(default_factory=list)
    waits: list[rows.Wait] = field(default_factory=list)
    # Ended tasks that have no open waits besides those.
    ended: list[rows.Ended] = field(default_factory=list)
    deferred: list[rows.Deferred] = field(default_factory=list)
    sweep: Page[rows.Sweep] | None = None
    suspicion: Page[rows.Suspicion] | None = None
    correction: Page[rows.Correction] | None = None
    # By task, for those that are to be checked again, disputed or decided.
    answers: dict[int, list[SignedAnswer]] = field(default_factory=dict)
    exposed: dict[int, list[str]] = field(default_factory=dict)
    families: list[Family] = field(default_factory=list)
    # Of their needs and children: by task and result hash, and by task.
    outputs: dict[tuple[int, str | None], Any] = field(default_factory=dict)
    output_files: dict[int, Any] = field(default_factory=dict)
    log_has_lost_entries: bool = False
    prunable: dict[Prune, Page[Pruning]] = field(default_factory=dict)
    uploaded: set[tuple[str, str, int]] = field(default_factory=set)

    def lacks(self, principal: str, files: dict[str, FileRef]) -> str | None:
        """The name of a file that this principal has not uploaded, if there is one."""
        missing = (
            n for n, f in files.items() if (principal, f.sha256, f.size) not in self.uploaded
        )
        return next(missing, None)


def _on_demand(name: str, row_type: type[C], key: str) -> Table[Any, C]:
    return Table(name, row_type, key, resident=False)


class LedgerState(State):
    def __init__(
        self, tuning: Tuning, deployment: str, account: Key, log_key: Key, first_admin: Principal
    ) -> None:
        super().__init__(tuning, deployment)
        self.account = account
        self.log_key = log_key
        self.first_admin = first_admin

        # Only ever appended to.
        self.specs = Journal("specs", TaskRecord)
        self.answers = Journal("stored_answers", rows.AnswerRow)
        self.involved_tasks = Journal("involved_tasks", rows.InvolvedTasks)
        self.log = Journal("log", rows.LogRow)
        self.attachments = Journal("attachments", rows.Attachment)
        self.rewrites = Journal("rewrites", rows.Rewrite)
        self.needs = Journal("needs", rows.NeedRow)
        self.reviews = Journal("reviews", rows.ReviewRow)
        self.transfers = Journal("transfers", rows.Transfer)

        # Small, and so kept whole.
        self.accounts = Table[str, rows.AccountRow]("accounts", rows.AccountRow, "name")
        self.log_head = Table[str, rows.LogHead]("log_head", rows.LogHead, "origin")
        self.usage = Table[str, rows.Usage]("usage", rows.Usage, "requester")
        self.counters = Table[str, rows.Counter]("counters", rows.Counter, "name")
        self.lanes = Table[str, rows.Lane]("lanes", rows.Lane, "key")
        self.agent_totals = Table[str, rows.AgentTotals]("agent_totals", rows.AgentTotals, "key")
        self.signers = Table[int, rows.Signer]("signers", rows.Signer, "number")

        # Chores that take more than one batch.
        self.ended = Table[int, rows.Ended]("ended", rows.Ended, "number")
        self.deferred = Table[int, rows.Deferred]("deferred", rows.Deferred, "number")
        self.sweeps = Table[str, rows.Sweep]("sweeps", rows.Sweep, "key")
        self.suspicions = Table[str, rows.Suspicion]("suspicions", rows.Suspicion, "key")
        self.corrections = Table[int, rows.Correction]("corrections", rows.Correction, "number")
        self.parents_due = Table[int, rows.ParentDue]("parents_due", rows.ParentDue, "number")

        # Read as batches need them.
        self.tasks = _on_demand("tasks", TaskRecord, "number")
        self.submissions = _on_demand("submissions", Submission, "key")
        self.shares = _on_demand("shares", ShareRow, "key")
        self.backlog = _on_demand("backlog", rows.Queued, "number")
        self.waits = _on_demand("waits", rows.Wait, "key")
        self.children = _on_demand("children", rows.ChildRow, "child")
        self.deadlines = _on_demand("deadlines", rows.Deadline, "number")
        self.notices = _on_demand("notices", rows.KeptNotice, "number")
        self.reliance = _on_demand("reliance", rows.Reliance, "key")
        self.event_pages = _on_demand("event_pages", rows.EventPage, "last")
        self.activity = _on_demand("activity", rows.ActivityRow, "key")
        self.frozen_rows = _on_demand("frozen_rows", rows.FrozenRows, "key")
        self.campaigns = Campaigns()

        self.new_events: list[rows.NewEvent] = []
        self.newly_involved: dict[str, rows.InvolvedTasks] = {}  # by key
        self._signer_numbers: dict[tuple[str | None, ...], int] = {}
        self.this_minute: dict[str, rows.ActivityRow] = {}
        self.has_read_market = False
        self.places = 0  # that the tasks in the market take
        self.lanes_of: Counter[str] = Counter()  # by requester
        self.last_signed: tuple[Checkpoint, str] | None = None
        # As the ledger's folder has them. The tokens are by digest, with the time they expire.
        self.revoked_before: list[Principal] = []
        self.revoked_tokens: dict[str, float] = {}
        self.next_deadline = 0.0
        self.by_id: dict[TaskId, TaskRecord] = {}
        # Tasks whose checks wait for a limit to allow more.
        self.wanting: dict[int, TaskRecord] = {}
        # Those for whom all the rows of an attempt are being read.
        self.scrutinised: set[str] = set()
        # By submission, how its rows last stood and what that rested on. Only queries use it.
        self.surveys: dict[str, tuple[Any, list[Any]]] = {}
        self.fetched = Fetched()
        self._visiting: list[TaskRecord] = []

    def restore(self) -> None:
        self.lanes_of = Counter(lane.requester for lane in self.lanes.values())
        self._signer_numbers = {astuple(each)[1:]: each.number for each in self.signers.values()}

    @property
    def head(self) -> rows.LogHead:
        return next(iter(self.log_head.values()), None) or rows.LogHead(log_name(self.deployment))

    def hold(self, task: TaskRecord) -> TaskRecord:
        """Have a task in memory, for this batch at least."""
        task = self.by_id[task.requester, task.id] = self.tasks.remember(task)
        self._visiting.append(task)
        if task.wanted:
            self.wanting[task.number] = task
        return task

    def changed(self, task: TaskRecord) -> None:
        if task.number not in self.tasks.written:
            self._visiting.append(self.tasks.put(task))

    def note_due(self, parent: TaskRecord) -> rows.ParentDue:
        """Have a later batch see to the children of a task with `for_each`."""
        due = self.parents_due.get(parent.number) or rows.ParentDue(parent.number)
        return self.parents_due.put(due)

    def current(self, reply: Reply) -> TaskRecord | None:
        """The task that a reply is about, unless it has moved on while that was on its way."""
        task = self.tasks.get(reply.number)
        return task if task and task.in_market and task.attempt == reply.attempt else None

    def named(self, sender: Principal, name: str) -> TaskRecord:
        for meaning in meanings(sender, name):
            if task := self.by_id.get(meaning):
                return task
        raise no_such_task(name)

    def submission_of(self, task: TaskRecord) -> Submission:
        key = task.submission_key
        return self.submissions.get(key) or self.submissions.remember(
            Submission(key, task.requester, task.submission or "")
        )

    def changed_submission(self, task: TaskRecord) -> Submission:
        """For changing: it is written with the batch."""
        changed = self.submissions.written.get(task.submission_key)
        return changed or self.submissions.put(self.submission_of(task))

    def put_changed_shares(self) -> None:
        for key, submission in self.submissions.written.items():
            for agent, share in submission.changed_shares.items():
                self.shares.put(ShareRow(f"{agent}/{key}", key, agent, share))
            submission.changed_shares.clear()

    def signer_of(self, answer: SignedAnswer) -> rows.Signer:
        key = self.principals[answer.agent].public_key
        facts = (self.deployment, key, answer.agent, answer.owner, answer.family)
        if facts not in self._signer_numbers:
            self._signer_numbers[facts] = number = len(self.signers) + 1
            self.signers.put(rows.Signer(number, *facts))
        return self.signers[self._signer_numbers[facts]]

    def usage_of(self, requester: str) -> rows.Usage:
        """For changing: it is written with the batch."""
        changed = self.usage.written.get(requester)
        return changed or self.usage.put(self.usage.get(requester) or rows.Usage(requester))

    def backlog_size(self) -> int:
        return sum(usage.open_tasks for usage in self.usage.values())

    def count(self, name: str, more: int = 1) -> int:
        """Advance a series, and return its new end. A rollback takes it back, so it has no gaps."""
        counter = self.counters.put(self.counters.get(name) or rows.Counter(name))
        counter.value += more
        return counter.value

    def is_cancelling(self, submission: str) -> bool:
        return submission in self.sweeps and self.sweeps[submission].action == "cancel"

    def may_start_round(self, lane: rows.Lane) -> bool:
        return self._rounds_allowed(lane) >= 1

    def room_in(self, lane: rows.Lane) -> int:
        """How many more tasks of its usual size it may send. In a full market, lanes share."""
        window = self.tuning.lane_window
        market = _WINDOWS_IN_MARKET * window
        fair = market // (len(self.lanes) or 1) if self.places < 2 * market else 0
        share = max(fair, _LEAST_WINDOW)
        free = min(window - lane.places, max(market - self.places, share - lane.places))
        tasks = math.ceil(free * lane.in_market / lane.places) if lane.places else free
        return int(min(tasks, self._rounds_allowed(lane)))

    def take_places(self, task: TaskRecord) -> None:
        """One for the task, and one more for each 8 KiB that the services hold of it."""
        size = len(task.terms_json) + len(task.inline_input or b"")
        task.places = 1 + (size + task.answers_bytes * task.auditing) // _BYTES_PER_PLACE
        self.lanes[task.lane].places += task.places
        self.places += task.places

    def free_places(self, task: TaskRecord) -> None:
        self.lanes[task.lane].places -= task.places
        self.places -= task.places

    def lanes_with_room(self) -> dict[str, int]:
        """By the key of their backlog, those that have one. That includes each overflow."""
        waiting = (lane for lane in self.lanes.values() if lane.backlog)
        room = {lane.key: self.room_in(lane) for lane in waiting}
        for usage in self.usage.values():
            if usage.overflow:
                room[rows.overflow_key(usage.requester)] = self.lanes_left(usage.requester)
        return {key: free for key, free in room.items() if free > 0}

    def lanes_left(self, requester: str) -> int:
        return MAX_LANES - self.lanes_of[requester]

    def _rounds_allowed(self, lane: rows.Lane) -> float:
        if self.is_cancelling(lane.submission):
            return 0
        return rounds_allowed(self.submissions[lane.submission], lane)[0]

    def busy_submissions(self) -> set[str]:
        """Those that must stay in memory."""
        return {lane.submission for lane in self.lanes.values()}

    def has_background_work(self, now: float) -> bool:
        begun = self.ended or self.sweeps or self.suspicions or self.corrections
        due = now >= self.next_deadline or self.deferred or self.parents_due
        return bool(begun or due or self.lanes_with_room())

    def trim(self) -> None:
        for task in self._visiting:
            if not task.in_market:
                self.tasks.pop(task.number, None)
                self.by_id.pop((task.requester, task.id), None)
            else:
                task.input_json = task.inline_input
        self._visiting = []
        self.campaigns.trim()
        self.fetched = Fetched()
        for table in (
            self.shares,
            self.backlog,
            self.waits,
            self.children,
            self.deadlines,
            self.notices,
            self.reliance,
            self.event_pages,
            self.new_events,
            self.newly_involved,
            self.activity,
            self.frozen_rows,
        ):
            table.clear()
        if len(self.submissions) > len(self.lanes) + _SUBMISSIONS_KEPT:
            for key in self.submissions.keys() - self.busy_submissions():
                del self.submissions[key]
