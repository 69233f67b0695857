"""Takes held work from its award to the market's reply.

Jobs take each step as a pack, so that they share its query, its transaction or its message:

    start -> _look_up -> _run ... _finish -> _keep -> _upload -> _send

A kept answer goes from `_look_up` to `_upload`. A job that has to wait for something of its own,
such as a file or a rate limit, leaves its pack on an errand, and goes on as a pack of one.
"""

import asyncio
import math
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any

import structlog

from bidproof.agent.agent import Agent
from bidproof.agent.job import CannotDo, CannotWork, Failure
from bidproof.common.logs import origin
from bidproof.errors import BidproofError, Invalid, TooLarge
from bidproof.protocol.json_values import storable
from bidproof.protocol.limits import MAX_SECONDS
from bidproof.protocol.packs import MAX_PACKED_ANSWERS
from bidproof.protocol.principals import Principal
from bidproof.protocol.replies import Done
from bidproof.protocol.work import FailureReport, ModelCall
from bidproof.transport.bus import Bus
from bidproof_executor import answers, rules
from bidproof_executor.held.answers import Answer, Question
from bidproof_executor.held.keeper import Keeper
from bidproof_executor.in_hand import InHand, Pack, TakenJob
from bidproof_executor.slots import Slots, Turn
from bidproof_executor.stops import Stops
from bidproof_executor.user_code.calls import Call, Caller, Outcome

_NEWEST_WEIGHT = 0.2
_LONGEST_TURN_SECONDS = 3600

Step = Callable[[Pack], Coroutine[Any, Any, None]]

log = structlog.get_logger()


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
        on_let_go: Callable[[Pack], None],
    ) -> None:
        self.in_hand = InHand(bus, self._halt, on_let_go)
        self.stops = Stops()
        self.seconds_per_job: dict[str, float] = {}
        self._tell_market = tell_market
        self._agent = agent
        self._bus = bus
        self._caller = caller
        self._keeper = keeper
        self._slots = Slots(slots, {name: quote.slots for name, quote in agent.quotes.items()})
        # By kind: the calls that are running or in line, and the jobs whose calls have returned.
        self._calls: Counter[object] = Counter()
        self._returned: defaultdict[object, answers.Gathering[TakenJob]] = defaultdict(
            lambda: answers.Gathering(partial(self._go_on, self._finish))
        )

    async def start(self, pack: Pack, me: Principal) -> None:
        """Each job is answered or given back, again and again until the market has replied."""
        await self._look_up(self._passing(pack, partial(self._admit, me)))

    def _admit(self, me: Principal, taken: TakenJob) -> bool:
        award, capability = taken.award, taken.job.capability
        skills = self._agent.reviewers if rules.is_review(award) else self._agent.skills
        rules.check_award(award, me, self._bus.credentials.deployment, skills)
        taken.skill = skills[capability]
        taken.turn = Turn(self._slots, capability, verifying=taken.verifying, alone=award.alone)
        brief = award.announcement
        if not brief.input_omitted:
            rules.check_input(award, brief.input)
        if brief.row is None:
            return True
        if brief.input_omitted:
            return self._errand(taken, self._fetch_input, self._look_up)
        taken.key = rules.answer_key(award, brief.input)
        return True

    async def _fetch_input(self, taken: TakenJob) -> None:
        assert taken.turn
        await taken.turn.wait()
        await taken.data.bring_in_input()
        taken.key = rules.answer_key(taken.award, taken.job.input)

    async def _look_up(self, pack: Pack) -> None:
        if pack and pack[0].key:
            found = await self._keeper.find(pack[0].job.capability, list(map(_question, pack)))
            for taken, answer in zip(pack, found, strict=True):
                if answer and taken.turn:
                    taken.turn.end()
                    taken.output, taken.files, taken.build = answer
                    taken.is_reused = True
            reused = [taken for taken in pack if taken.is_reused]
            for start in range(0, len(reused), MAX_PACKED_ANSWERS):
                self._go_on(self._upload, reused[start : start + MAX_PACKED_ANSWERS])
            pack = [taken for taken in pack if not taken.is_reused]
        await self._run(self._passing(pack, self._is_ready))

    def _is_ready(self, taken: TakenJob) -> bool:
        if taken.data.must_be_fetched or taken.skill.wait_turn or taken.award.alone:
            return self._errand(taken, self._get_ready, self._run)
        self.stops.check(taken.job.capability)
        return True

    async def _get_ready(self, taken: TakenJob) -> None:
        assert taken.turn
        await taken.turn.wait()
        if taken.award.alone:
            await self._tell_market()  # if the process now dies, it can tell which task killed it
        await taken.data.bring_in()
        capability = taken.job.capability
        self.stops.check(capability)
        if wait_turn := taken.skill.wait_turn:
            waiting = self._caller.call(wait_turn, taken.job, _LONGEST_TURN_SECONDS)
            try:
                outcome = await self.stops.unless_stopped(capability, waiting)
            except TimeoutError:
                outcome = None
            _, taken.waited_seconds = self._unwrap(taken, outcome, _LONGEST_TURN_SECONDS)

    async def _run(self, pack: Pack) -> None:
        if not pack:
            return
        capability = pack[0].job.capability
        for taken, run in zip(pack, await self._keeper.begin(capability, len(pack)), strict=True):
            if taken.is_over:
                self._keeper.abandon(capability, run)
                continue
            taken.run = run
            read = partial(rules.as_output, taken.award)
            taken.call = Call(
                taken.skill.handler, taken.job, taken.job.timeout, taken.turn, run, read
            )
            self._calls[taken.kind] += 1
            self._caller.start(taken.call, partial(self._on_call_ended, taken))

    def _on_call_ended(self, taken: TakenJob, outcome: Outcome | None) -> None:
        self._calls[taken.kind] -= 1
        try:
            taken.output, seconds = self._unwrap(taken, outcome, taken.job.timeout)
        except Exception as error:
            return self._fail(taken, error)
        self.stops.note_success(taken.job.capability)
        seconds += taken.waited_seconds
        self._note_speed(taken.job.capability, seconds)
        more_are_near = seconds < answers.GATHERING_SECONDS and self._calls[taken.kind] > 0
        return self._returned[taken.kind].add(taken, may_wait=more_are_near)

    def _unwrap(
        self, taken: TakenJob, outcome: Outcome | None, timeout: float
    ) -> tuple[Any, float]:
        """What a call returned, and the seconds that it took."""
        if outcome is None:
            self._note_speed(taken.job.capability, timeout)
            raise Failure(f"the handler ran past its timeout of {timeout:g} s", "timeout")
        returned, error, seconds = outcome
        if isinstance(error, Failure):
            raise error
        if error is not None:
            log.warning("handler_raised", task=taken.job.id, error=origin(error))
            raise Failure(f"{type(error).__name__}: {error}")
        return returned, seconds

    async def _finish(self, pack: Pack) -> None:
        runs = {taken: taken.run for taken in pack if taken.run}  # a dropped job has none
        for taken in runs:
            taken.run = None
        builds = await self._keeper.end(pack[0].job.capability, list(runs.values()))
        for taken, build in zip(runs, builds, strict=True):
            taken.build = build
        await self._keep(self._passing(pack, self._check_output))

    def _check_output(self, taken: TakenJob) -> bool:
        rules.check_against_schema(taken.award, taken.output)
        return taken.job.scratch is None or self._errand(taken, self._list_files, self._keep)

    async def _list_files(self, taken: TakenJob) -> None:
        taken.files = await taken.data.files_made()

    async def _keep(self, pack: Pack) -> None:
        if pack and pack[0].key:
            await self._keeper.keep([(_question(taken), _answer(taken)) for taken in pack])
        await self._upload(pack)

    async def _upload(self, pack: Pack) -> None:
        def has_no_files(taken: TakenJob) -> bool:
            return not taken.files or self._errand(taken, self._send_files, self._send)

        await self._send(self._passing(pack, has_no_files))

    async def _send_files(self, taken: TakenJob) -> None:
        await taken.data.send_files(taken.files)

    async def _send(self, pack: Pack) -> None:
        bodies: dict[TakenJob, bytes] = {}

        def is_small(taken: TakenJob) -> bool:
            body = bodies[taken] = _body(taken)
            taken.moved_bytes += taken.data.moved_bytes + len(body)
            _close(taken)
            return len(body) <= answers.LARGEST_PACKED_BYTES or self._errand(taken, send_alone)

        async def send_alone(taken: TakenJob) -> None:
            await self._tell(taken, answers.say_one(self._bus, _verb(taken), bodies.pop(taken)))

        if not (pack := self._passing(pack, is_small)):
            return
        if len(pack) == 1:
            pack[0].errand = asyncio.current_task()  # it has no other job left
            await send_alone(pack[0])
            return
        refused = await answers.say_pack(self._bus, _verb(pack[0]), [bodies[each] for each in pack])
        if refused is None:
            self._passing(pack, lambda taken: self._errand(taken, send_alone))
            return
        for place, taken in enumerate(pack):
            if refusal := refused.get(place):
                self._on_refused(taken, refusal)
        self.in_hand.let_go(pack)

    async def _give_back(self, failure: Failure, taken: TakenJob) -> None:
        if isinstance(failure, CannotWork):
            await self._tell_market()  # first, or the work would come straight back
        report = _report(taken, failure).to_json()
        await self._tell(taken, self._bus.request("failure", report, Done, patience=math.inf))

    async def _tell(self, taken: TakenJob, saying: Awaitable[object]) -> None:
        try:
            await saying
        except BidproofError as refusal:
            self._on_refused(taken, refusal)
        self.in_hand.let_go([taken])

    def _on_refused(self, taken: TakenJob, refusal: BidproofError) -> None:
        log.warning("answer_refused", task=taken.award.task, work=taken.work, code=refusal.code)
        # Or every later round would be given the same faulty answer.
        if taken.key and taken.build and isinstance(refusal, Invalid | TooLarge):
            self._keeper.forget(taken.key, taken.build)

    def _passing(self, pack: Pack, check: Callable[[TakenJob], bool]) -> Pack:
        """The jobs that stay in the pack. One that fails takes no other with it."""
        passing = []
        for taken in pack:
            try:
                if not taken.is_over and check(taken):
                    passing.append(taken)
            except Exception as error:
                self._fail(taken, error)
        return passing

    def _errand(
        self,
        taken: TakenJob,
        errand: Callable[[TakenJob], Awaitable[None]],
        then: Step | None = None,
    ) -> bool:
        """Returns False, since the job leaves its pack. Dropping the job cancels the errand."""

        async def run() -> None:
            try:
                await errand(taken)
            except Failure as failure:
                self._fail(taken, failure)
            else:
                if then:
                    self._go_on(then, [taken])

        taken.errand = self.in_hand.spawn(run(), [taken])
        return False

    def _go_on(self, step: Step, pack: Pack) -> None:
        if pack := [taken for taken in pack if not taken.is_over]:
            self.in_hand.spawn(step(pack), pack)

    def _fail(self, taken: TakenJob, error: Exception) -> None:
        if not isinstance(error, Failure):
            self.in_hand.crashed([taken], error)
        elif not taken.is_over:
            if isinstance(error, CannotWork):
                self.stops.begin(taken.job.capability, str(error))
            self._halt(taken)
            self._errand(taken, partial(self._give_back, error))

    def _halt(self, taken: TakenJob) -> None:
        if taken.call and self._caller.stop(taken.call):
            self._calls[taken.kind] -= 1
        if taken.run:
            self._keeper.abandon(taken.job.capability, taken.run)
            taken.run = None
        if taken.turn:
            taken.turn.end()
        _close(taken)

    def _note_speed(self, capability: str, seconds: float) -> None:
        usual = self.seconds_per_job.get(capability, seconds)
        self.seconds_per_job[capability] = usual + _NEWEST_WEIGHT * (seconds - usual)


def _close(taken: TakenJob) -> None:
    taken.job.stopped.set()
    if taken.job.scratch:
        taken.job.scratch.cleanup()


def _verb(taken: TakenJob) -> str:
    return "verdict" if taken.verifying else "result"


def _question(taken: TakenJob) -> Question:
    assert taken.key
    return Question(taken.key, taken.award.announcement.fresh, taken.job)


def _answer(taken: TakenJob) -> Answer:
    assert taken.build
    return Answer(taken.output, taken.files, taken.build)


def _body(taken: TakenJob) -> bytes:
    job = taken.job
    return rules.answer_body(
        taken.award,
        taken.work,
        taken.output,
        taken.files,
        job.tokens,
        job.spend_billionths,
        build=taken.build,
        reused=taken.is_reused,
        extra_calls=job.extra_calls,
        model_calls=_model_calls(taken),
    )


def _model_calls(taken: TakenJob) -> list[ModelCall]:
    return [
        call.model_copy(update={"seconds_ago": min(time.monotonic() - began_at, MAX_SECONDS)})
        for began_at, call in taken.job.model_calls
    ]


def _report(taken: TakenJob, failure: Failure) -> FailureReport:
    log.info("gave_back", task=taken.award.task, failure_class=failure.failure_class)
    return FailureReport(
        work=taken.work,
        stage="verification" if taken.verifying else "execution",
        failure_class=failure.failure_class,
        message=storable(str(failure)),
        tokens=taken.job.tokens,
        spend_billionths=taken.job.spend_billionths,
        retry_after=0 if isinstance(failure, CannotWork) else failure.retry_after,
        cannot_do=isinstance(failure, CannotDo),
        extra_calls=taken.job.extra_calls,
        model_calls=_model_calls(taken),
        no_run=taken.call is None or taken.job.made_no_call,
    )
