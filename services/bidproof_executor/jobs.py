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
from bidproof_executor.in_hand import Held, InHand, Pack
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
        self._returned: defaultdict[object, answers.Gathering[Held]] = defaultdict(
            lambda: answers.Gathering(partial(self._go_on, self._finish))
        )

    async def start(self, pack: Pack, me: Principal) -> None:
        """Each job is answered or given back, again and again until the market has replied."""
        await self._look_up(self._passing(pack, partial(self._admit, me)))

    def _admit(self, me: Principal, held: Held) -> bool:
        award, capability = held.award, held.job.capability
        skills = self._agent.reviewers if rules.is_review(award) else self._agent.skills
        rules.check_award(award, me, self._bus.credentials.deployment, skills)
        held.skill = skills[capability]
        held.turn = Turn(self._slots, capability, verifying=held.verifying, alone=award.alone)
        brief = award.announcement
        if not brief.input_omitted:
            rules.check_input(award, brief.input)
        if brief.row is None:
            return True
        if brief.input_omitted:
            return self._errand(held, self._fetch_input, self._look_up)
        held.key = rules.answer_key(award, brief.input)
        return True

    async def _fetch_input(self, held: Held) -> None:
        assert held.turn
        await held.turn.wait()
        await held.data.bring_in_input()
        held.key = rules.answer_key(held.award, held.job.input)

    async def _look_up(self, pack: Pack) -> None:
        if pack and pack[0].key:
            found = await self._keeper.find(pack[0].job.capability, list(map(_question, pack)))
            for held, answer in zip(pack, found, strict=True):
                if answer and held.turn:
                    held.turn.end()
                    held.output, held.files, held.build = answer
                    held.is_reused = True
            reused = [held for held in pack if held.is_reused]
            for start in range(0, len(reused), MAX_PACKED_ANSWERS):
                self._go_on(self._upload, reused[start : start + MAX_PACKED_ANSWERS])
            pack = [held for held in pack if not held.is_reused]
        await self._run(self._passing(pack, self._is_ready))

    def _is_ready(self, held: Held) -> bool:
        if held.data.must_be_fetched or held.skill.wait_turn or held.award.alone:
            return self._errand(held, self._get_ready, self._run)
        self.stops.check(held.job.capability)
        return True

    async def _get_ready(self, held: Held) -> None:
        assert held.turn
        await held.turn.wait()
        if held.award.alone:
            await self._tell_market()  # if the process now dies, it can tell which task killed it
        await held.data.bring_in()
        capability = held.job.capability
        self.stops.check(capability)
        if wait_turn := held.skill.wait_turn:
            waiting = self._caller.call(wait_turn, held.job, _LONGEST_TURN_SECONDS)
            try:
                outcome = await self.stops.unless_stopped(capability, waiting)
            except TimeoutError:
                outcome = None
            _, held.waited_seconds = self._unwrap(held, outcome, _LONGEST_TURN_SECONDS)

    async def _run(self, pack: Pack) -> None:
        if not pack:
            return
        capability = pack[0].job.capability
        for held, run in zip(pack, await self._keeper.begin(capability, len(pack)), strict=True):
            if held.is_over:
                self._keeper.abandon(capability, run)
                continue
            held.run = run
            read = partial(rules.as_output, held.award)
            held.call = Call(held.skill.handler, held.job, held.job.timeout, held.turn, run, read)
            self._calls[held.kind] += 1
            self._caller.start(held.call, partial(self._on_call_ended, held))

    def _on_call_ended(self, held: Held, outcome: Outcome | None) -> None:
        self._calls[held.kind] -= 1
        try:
            held.output, seconds = self._unwrap(held, outcome, held.job.timeout)
        except Exception as error:
            return self._fail(held, error)
        self.stops.note_success(held.job.capability)
        seconds += held.waited_seconds
        self._note_speed(held.job.capability, seconds)
        more_are_near = seconds < answers.GATHERING_SECONDS and self._calls[held.kind] > 0
        return self._returned[held.kind].add(held, may_wait=more_are_near)

    def _unwrap(self, held: Held, outcome: Outcome | None, timeout: float) -> tuple[Any, float]:
        """What a call returned, and the seconds that it took."""
        if outcome is None:
            self._note_speed(held.job.capability, timeout)
            raise Failure(f"the handler ran past its timeout of {timeout:g} s", "timeout")
        returned, error, seconds = outcome
        if isinstance(error, Failure):
            raise error
        if error is not None:
            log.warning("handler_raised", task=held.job.id, error=origin(error))
            raise Failure(f"{type(error).__name__}: {error}")
        return returned, seconds

    async def _finish(self, pack: Pack) -> None:
        runs = {held: held.run for held in pack if held.run}  # a dropped job has none
        for held in runs:
            held.run = None
        builds = await self._keeper.end(pack[0].job.capability, list(runs.values()))
        for held, build in zip(runs, builds, strict=True):
            held.build = build
        await self._keep(self._passing(pack, self._has_no_folder))

    def _has_no_folder(self, held: Held) -> bool:
        return held.job.scratch is None or self._errand(held, self._list_files, self._keep)

    async def _list_files(self, held: Held) -> None:
        held.files = await held.data.files_made()

    async def _keep(self, pack: Pack) -> None:
        if pack and pack[0].key:
            await self._keeper.keep([(_question(held), _answer(held)) for held in pack])
        await self._upload(pack)

    async def _upload(self, pack: Pack) -> None:
        def has_no_files(held: Held) -> bool:
            return not held.files or self._errand(held, self._send_files, self._send)

        await self._send(self._passing(pack, has_no_files))

    async def _send_files(self, held: Held) -> None:
        await held.data.send_files(held.files)

    async def _send(self, pack: Pack) -> None:
        bodies: dict[Held, bytes] = {}

        def is_small(held: Held) -> bool:
            body = bodies[held] = _body(held)
            held.moved_bytes += held.data.moved_bytes + len(body)
            _close(held)
            return len(body) <= answers.LARGEST_PACKED_BYTES or self._errand(held, send_alone)

        async def send_alone(held: Held) -> None:
            await self._tell(held, answers.say_one(self._bus, _verb(held), bodies.pop(held)))

        if not (pack := self._passing(pack, is_small)):
            return
        if len(pack) == 1:
            pack[0].errand = asyncio.current_task()  # it has no other job left
            await send_alone(pack[0])
            return
        refused = await answers.say_pack(self._bus, _verb(pack[0]), [bodies[each] for each in pack])
        if refused is None:
            self._passing(pack, lambda held: self._errand(held, send_alone))
            return
        for place, held in enumerate(pack):
            if refusal := refused.get(place):
                self._on_refused(held, refusal)
        self.in_hand.let_go(pack)

    async def _give_back(self, failure: Failure, held: Held) -> None:
        if isinstance(failure, CannotWork):
            await self._tell_market()  # first, or the work would come straight back
        report = _report(held, failure).to_json()
        await self._tell(held, self._bus.request("failure", report, Done, patience=math.inf))

    async def _tell(self, held: Held, saying: Awaitable[object]) -> None:
        try:
            await saying
        except BidproofError as refusal:
            self._on_refused(held, refusal)
        self.in_hand.let_go([held])

    def _on_refused(self, held: Held, refusal: BidproofError) -> None:
        log.warning("answer_refused", task=held.award.task, work=held.work, code=refusal.code)
        # Or every later round would be given the same faulty answer.
        if held.key and held.build and isinstance(refusal, Invalid | TooLarge):
            self._keeper.forget(held.key, held.build)

    def _passing(self, pack: Pack, check: Callable[[Held], bool]) -> Pack:
        """The jobs that stay in the pack. One that fails takes no other with it."""
        passing = []
        for held in pack:
            try:
                if not held.is_over and check(held):
                    passing.append(held)
            except Exception as error:
                self._fail(held, error)
        return passing

    def _errand(
        self, held: Held, errand: Callable[[Held], Awaitable[None]], then: Step | None = None
    ) -> bool:
        """Returns False, since the job leaves its pack. Dropping the job cancels the errand."""

        async def run() -> None:
            try:
                await errand(held)
            except Failure as failure:
                self._fail(held, failure)
            else:
                if then:
                    self._go_on(then, [held])

        held.errand = self.in_hand.spawn(run(), [held])
        return False

    def _go_on(self, step: Step, pack: Pack) -> None:
        if pack := [held for held in pack if not held.is_over]:
            self.in_hand.spawn(step(pack), pack)

    def _fail(self, held: Held, error: Exception) -> None:
        if not isinstance(error, Failure):
            self.in_hand.crashed([held], error)
        elif not held.is_over:
            if isinstance(error, CannotWork):
                self.stops.begin(held.job.capability, str(error))
            self._halt(held)
            self._errand(held, partial(self._give_back, error))

    def _halt(self, held: Held) -> None:
        if held.call and self._caller.stop(held.call):
            self._calls[held.kind] -= 1
        if held.run:
            self._keeper.abandon(held.job.capability, held.run)
            held.run = None
        if held.turn:
            held.turn.end()
        _close(held)

    def _note_speed(self, capability: str, seconds: float) -> None:
        usual = self.seconds_per_job.get(capability, seconds)
        self.seconds_per_job[capability] = usual + _NEWEST_WEIGHT * (seconds - usual)


def _close(held: Held) -> None:
    held.job.stopped.set()
    if held.job.scratch:
        held.job.scratch.cleanup()


def _verb(held: Held) -> str:
    return "verdict" if held.verifying else "result"


def _question(held: Held) -> Question:
    assert held.key
    return Question(held.key, held.award.announcement.fresh, held.job)


def _answer(held: Held) -> Answer:
    assert held.build
    return Answer(held.output, held.files, held.build)


def _body(held: Held) -> bytes:
    job = held.job
    return rules.answer_body(
        held.award,
        held.work,
        held.output,
        held.files,
        job.tokens,
        job.spend_billionths,
        build=held.build,
        reused=held.is_reused,
        extra_calls=job.extra_calls,
        model_calls=_model_calls(held),
    )


def _model_calls(held: Held) -> list[ModelCall]:
    return [
        call.model_copy(update={"seconds_ago": min(time.monotonic() - began_at, MAX_SECONDS)})
        for began_at, call in held.job.model_calls
    ]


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
        model_calls=_model_calls(held),
        no_run=held.call is None or held.job.made_no_call,
    )
