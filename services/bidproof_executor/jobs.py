"""One piece of held work, from its award to the market's reply."""

import math
from collections.abc import Awaitable, Callable
from typing import Any

import structlog

from bidproof.agent.agent import Agent, Skill
from bidproof.agent.job import CannotDo, CannotWork, Failure, Job
from bidproof.common.logs import origin
from bidproof.errors import BidproofError, Invalid, TooLarge
from bidproof.protocol.json_values import storable
from bidproof.protocol.principals import Principal
from bidproof.protocol.replies import Done
from bidproof.protocol.work import Award, FailureReport, Verification
from bidproof.transport.bus import Bus
from bidproof_executor import rules
from bidproof_executor.answers import Answering
from bidproof_executor.held.answers import Answer
from bidproof_executor.held.keeper import Keeper
from bidproof_executor.job_data import JobData, new_job
from bidproof_executor.slots import Slots, Turn
from bidproof_executor.stops import Stops
from bidproof_executor.user_code.calls import Call, Caller

_NEWEST_WEIGHT = 0.2
_LONGEST_TURN_SECONDS = 3600

log = structlog.get_logger()


class Held:
    def __init__(self, work: str, award: Award) -> None:
        self.work = work
        self.award = award
        self.job = new_job(award)
        self.verifying = isinstance(award, Verification)
        self.turn: Turn | None = None
        self.call: Call | None = None
        # What its answer is kept under, if it is a row of a batch.
        self.key: str | None = None
        self.build: str | None = None
        self.moved_bytes = len(award.to_json())

    @property
    def is_alone(self) -> bool:
        return self.award.alone and self.turn is not None and self.turn.has_slot

    @property
    def running(self) -> bool:
        """Only while the handler runs: fetching and uploading do not count toward the timeout."""
        return self.call is not None and self.call.is_running


class JobRunner:
    """`tell_market` returns once the market has heard an offer, and so knows how things stand."""

    def __init__(
        self,
        agent: Agent,
        slots: int,
        bus: Bus,
        caller: Caller,
        keeper: Keeper,
        tell_market: Callable[[], Awaitable[None]],
    ) -> None:
        self._tell_market = tell_market
        self.stops = Stops()
        self._agent = agent
        self._bus = bus
        self._caller = caller
        self._keeper = keeper
        self._slots = Slots(slots, {name: quote.slots for name, quote in agent.quotes.items()})
        self._results = Answering(bus, "result")
        self._verdicts = Answering(bus, "verdict")
        self.seconds_per_job: dict[str, float] = {}

    async def do(self, held: Held, me: Principal) -> None:
        """Answer the work or give it back, repeating until the market has replied."""
        try:
            answer: bytes | Failure = await self._answer(held, me)
        except Failure as failure:
            answer = failure
        finally:
            held.job.stopped.set()
            if held.job.scratch:
                held.job.scratch.cleanup()
        try:
            if isinstance(answer, CannotWork):
                await self._tell_market()  # first, or the work would come straight back
            if isinstance(answer, Failure):
                report = _report(held, answer).to_json()
                await self._bus.request("failure", report, Done, patience=math.inf)
            else:
                await (self._verdicts if held.verifying else self._results).send(answer)
        except BidproofError as refusal:
            log.warning("answer_refused", task=held.award.task, work=held.work, code=refusal.code)
            # Or every later round would be given the same faulty answer.
            if held.key and held.build and isinstance(refusal, Invalid | TooLarge):
                await self._keeper.forget(held.key, held.build)

    async def _answer(self, held: Held, me: Principal) -> bytes:
        award, job = held.award, held.job
        skills = self._agent.reviewers if rules.is_review(award) else self._agent.skills
        rules.check_award(award, me, self._bus.credentials.deployment, skills)
        skill = skills[job.capability]
        data = JobData(self._bus, award, held.work, job)
        turn = held.turn = Turn(
            self._slots, job.capability, verifying=held.verifying, alone=award.alone
        )
        try:
            kept = await self._find(held, data, turn)
            answer = kept or await self._work_out(held, skill, data, turn)
        except CannotWork as failure:
            self.stops.begin(job.capability, str(failure))
            raise
        finally:
            turn.end()
        held.build = answer.build
        if held.key and not kept:
            await self._keeper.keep(held.key, award.announcement.fresh, answer, job)
        await data.send_files(answer.files)
        body = rules.answer_body(
            award,
            held.work,
            answer.output,
            answer.files,
            job.tokens,
            job.spend_billionths,
            build=answer.build,
            reused=kept is not None,
            extra_calls=job.extra_calls,
        )
        held.moved_bytes += data.moved_bytes + len(body)
        return body

    async def _find(self, held: Held, data: JobData, turn: Turn) -> Answer | None:
        brief = held.award.announcement
        if brief.row is None:
            return None
        if brief.input_omitted:
            await turn.wait()
        await data.bring_in_input()
        held.key = rules.answer_key(held.award, held.job.input)
        return await self._keeper.find(held.key, brief.fresh, held.job)

    async def _work_out(self, held: Held, skill: Skill, data: JobData, turn: Turn) -> Answer:
        award, job = held.award, held.job
        if data.must_be_fetched or skill.wait_turn or award.alone:
            await turn.wait()
        if award.alone:
            await self._tell_market()  # if the process now dies, it can tell which task killed it
        await data.bring_in()
        self.stops.check(job.capability)
        waited = 0.0
        if skill.wait_turn:
            waiting = self._caller.call(skill.wait_turn, job, _LONGEST_TURN_SECONDS)
            _, waited = await self.stops.unless_stopped(job.capability, self._outcome(waiting, job))
        run = await self._keeper.begin(job.capability)
        try:
            held.call = self._caller.call(skill.handler, job, job.timeout, turn, run)
            returned, seconds = await self._outcome(held.call, job)
        except BaseException:
            self._keeper.abandon(job.capability, run)
            raise
        turn.end()
        self.stops.note_success(job.capability)
        self._note_speed(job.capability, waited + seconds)
        build = await self._keeper.end(job.capability, run)
        return Answer(rules.as_output(award, returned), await data.files_made(), build)

    async def _outcome(self, call: Call, job: Job) -> tuple[Any, float]:
        try:
            returned, error, seconds = await call.result()
        except TimeoutError:
            self._note_speed(job.capability, call.timeout)
            message = f"the handler ran past its timeout of {call.timeout:g} s"
            raise Failure(message, "timeout") from None
        if isinstance(error, Failure):
            raise error
        if error is not None:
            log.warning("handler_raised", task=job.id, error=origin(error))
            raise Failure(f"{type(error).__name__}: {error}")
        return returned, seconds

    def _note_speed(self, capability: str, seconds: float) -> None:
        usual = self.seconds_per_job.get(capability, seconds)
        self.seconds_per_job[capability] = usual + _NEWEST_WEIGHT * (seconds - usual)


def _report(held: Held, failure: Failure) -> FailureReport:
    log.info("gave_back", task=held.award.task, failure_class=failure.failure_class)
    return FailureReport(
        work=held.work,
        stage="verification" if held.verifying else "execution",
        failure_class=failure.failure_class,
        message=storable(str(failure)),
        tokens=held.job.tokens,
        spend_billionths=held.job.spend_billionths,
        retry_after=0 if isinstance(failure, CannotWork) else failure.retry_after,
        cannot_do=isinstance(failure, CannotDo),
        extra_calls=held.job.extra_calls,
        no_run=held.call is None or held.job.made_no_call,
    )
