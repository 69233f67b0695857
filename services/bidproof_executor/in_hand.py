"""The work that an agent holds: each job's state, and the asyncio tasks that move jobs on."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from typing import Any

import structlog

from bidproof.agent.agent import Skill
from bidproof.common.logs import origin
from bidproof.protocol.files import FileRef
from bidproof.protocol.work import Award, Verification
from bidproof.transport.bus import Bus
from bidproof_executor import rules
from bidproof_executor.builds.build import Run
from bidproof_executor.job_data import JobData, new_job
from bidproof_executor.slots import Turn
from bidproof_executor.user_code.calls import Call

# A repeat of an award may cross its answer on the way.
_FINISHED_REMEMBERED = 10_000

log = structlog.get_logger()


class TakenJob:
    """One job, from its award until the market has replied to its answer."""

    skill: Skill

    def __init__(self, bus: Bus, work: str, award: Award, award_bytes: int) -> None:
        self.work = work
        self.award = award
        self.job = new_job(award)
        self.data = JobData(bus, award, work, self.job)
        self.verifying = isinstance(award, Verification)
        # Jobs of one kind take the same steps, and so can take them together.
        self.kind = (self.job.capability, self.verifying, award.announcement.row is None)
        self.moved_bytes = award_bytes
        # It has been answered or dropped, so any step that still has it passes it by.
        self.is_over = False
        self.errand: asyncio.Task[None] | None = None
        self.turn: Turn | None = None
        self.run: Run | None = None
        self.call: Call | None = None
        self.waited_seconds = 0.0
        # What its answer is kept under, if it is a row of a batch.
        self.key: str | None = None
        self.output: Any = None
        self.files: Mapping[str, FileRef] = {}
        self.build: str | None = None
        self.is_reused = False

    @property
    def is_alone(self) -> bool:
        return self.award.alone and self.turn is not None and self.turn.has_slot

    @property
    def running(self) -> bool:
        """Only while the handler runs: fetching and uploading do not count toward the timeout."""
        return self.call is not None and self.call.is_running


# Jobs of one kind.
Pack = list[TakenJob]


class InHand:
    """`halt` frees all that a job has taken. `on_let_go` hears of jobs that are held no more."""

    def __init__(
        self, bus: Bus, halt: Callable[[TakenJob], None], on_let_go: Callable[[Pack], None]
    ) -> None:
        self.by_work: dict[str, TakenJob] = {}
        self._bus = bus
        self._halt = halt
        self._on_let_go = on_let_go
        self._finished: dict[str, None] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_closed = False

    def take(self, awards: Sequence[Award], message_bytes: int) -> Iterable[Pack]:
        """Hold the work that is new."""
        packs: dict[object, Pack] = {}
        for award in () if self._is_closed else awards:
            work = rules.work_of(award)
            if work not in self.by_work and work not in self._finished:
                taken = TakenJob(self._bus, work, award, message_bytes // len(awards))
                self.by_work[work] = taken
                packs.setdefault(taken.kind, []).append(taken)
        return packs.values()

    def spawn(
        self, work: Coroutine[Any, Any, None], pack: Sequence[TakenJob] = ()
    ) -> asyncio.Task[None]:
        """If it crashes, the jobs of `pack` are dropped."""

        def reap(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.crashed(pack, error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(reap)
        return task

    def crashed(self, pack: Sequence[TakenJob], error: BaseException) -> None:
        log.error("job_crashed", error=origin(error))
        self.drop(pack)

    def let_go(self, pack: Pack) -> None:
        """The market has replied to their answers."""
        self._forget([taken for taken in pack if not taken.is_over])

    def drop(self, jobs: Iterable[TakenJob]) -> None:
        dropped = [taken for taken in dict.fromkeys(jobs) if not taken.is_over]
        # First all of them, or the slot that one frees would start the next.
        for taken in dropped:
            taken.is_over = True
            if taken.turn:
                taken.turn.forgo()
        for taken in dropped:
            self._end(taken)

    async def close(self) -> None:
        self._is_closed = True
        self.drop(self.by_work.values())
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _end(self, taken: TakenJob) -> None:
        if taken.errand and taken.errand.cancel():  # it may still be using the job's folder
            taken.errand.add_done_callback(lambda _: self._end(taken))
        else:
            self._halt(taken)
            self._forget([taken])

    def _forget(self, pack: Pack) -> None:
        for taken in pack:
            taken.is_over = True
            del self.by_work[taken.work]
            self._finished[taken.work] = None
        if len(self._finished) > 2 * _FINISHED_REMEMBERED:
            self._finished = dict.fromkeys(list(self._finished)[-_FINISHED_REMEMBERED:])
        if pack:
            self._on_let_go(pack)
