"""One piece of held work, from its award to the market's reply."""

import math
from dataclasses import dataclass, field
from typing import Any

import structlog

from bidproof.agent import Agent, Failure, Job
from bidproof.bus import Bus
from bidproof.errors import BidproofError
from bidproof.logs import origin
from bidproof.principals import Principal
from bidproof.replies import Done
from bidproof.values import storable
from bidproof.work import Award, FailureReport, Fetch, Fetched, Need, Verification
from bidproof_executor import rules
from bidproof_executor.calling import Caller
from bidproof_executor.slots import Slots

_NEWEST_WEIGHT = 0.2

log = structlog.get_logger()


@dataclass(eq=False)
class Held:
    work: str
    award: Award
    running: bool = False
    verifying: bool = field(init=False)

    def __post_init__(self) -> None:
        self.verifying = isinstance(self.award, Verification)


class Workshop:
    def __init__(self, agent: Agent, slots: int, bus: Bus, caller: Caller) -> None:
        self._agent = agent
        self._bus = bus
        self._caller = caller
        self._slots = Slots(slots, {name: s.quote.slots for name, s in agent.skills.items()})
        self.seconds_per_job: dict[str, float] = {}

    async def do(self, held: Held, me: Principal) -> None:
        """Answer the work or give it back, repeating until the market has replied."""
        try:
            body = await self._answer(held, me)
            verb, signed = "verdict" if held.verifying else "result", True
        except Failure as failure:
            body, verb, signed = self._report(held, failure).to_json(), "failure", False
        try:
            await self._bus.say(verb, body, Done, patience=math.inf, signed=signed)
        except BidproofError as refusal:
            log.warning("answer_refused", task=held.award.task, work=held.work, code=refusal.code)

    async def _answer(self, held: Held, me: Principal) -> bytes:
        award = held.award
        capability = award.announcement.capability
        rules.check_award(award, me, self._bus.credentials.deployment, self._agent.skills)
        await self._slots.acquire(capability, verifying=held.verifying)
        try:
            job = await self._job(held)
            held.running = True
            output = await self._run(job, award.announcement.timeout)
        finally:
            self._slots.release(capability)
        return rules.answer_body(award, held.work, output)

    async def _job(self, held: Held) -> Job:
        award, brief = held.award, held.award.announcement
        input = (await self._fetch(held, "input")).input if brief.input_omitted else brief.input
        needs: list[Need] = []
        while len(needs) < len(award.needs):
            if not (page := (await self._fetch(held, "needs", len(needs))).needs):
                break
            needs += page
        rules.check_inputs(award, input, needs)
        return Job(
            input=input,
            needs=needs,
            id=brief.task,
            requester=brief.requester,
            capability=brief.capability,
            round=brief.round,
            agent=award.agent,
            parent=brief.parent,
            objective=brief.objective,
        )

    async def _fetch(self, held: Held, part: Any, offset: int = 0) -> Fetched:
        request = Fetch(work=held.work, part=part, offset=offset).to_json()
        try:
            return await self._bus.say("fetch", request, Fetched, patience=math.inf)
        except BidproofError as error:
            raise Failure(f"cannot fetch its {part}: {error}", "dependency_failure") from None

    async def _run(self, job: Job, timeout: float) -> Any:
        handler = self._agent.skills[job.capability].handler
        try:
            output, error, seconds = await self._caller.call(handler, job, timeout)
        except TimeoutError:
            self._note_speed(job.capability, timeout)
            raise Failure(f"the handler ran past its timeout of {timeout:g} s", "timeout") from None
        finally:
            job.stopped.set()
        if isinstance(error, Failure):
            raise error
        if error is not None:
            log.warning("handler_raised", task=job.id, error=origin(error))
            raise Failure(f"{type(error).__name__}: {error}")
        self._note_speed(job.capability, seconds)
        return output

    def _note_speed(self, capability: str, seconds: float) -> None:
        usual = self.seconds_per_job.get(capability, seconds)
        self.seconds_per_job[capability] = usual + _NEWEST_WEIGHT * (seconds - usual)

    def _report(self, held: Held, failure: Failure) -> FailureReport:
        log.info("gave_back", task=held.award.task, failure_class=failure.failure_class)
        return FailureReport(
            work=held.work,
            stage="verification" if held.verifying else "execution",
            failure_class=failure.failure_class,
            message=storable(str(failure)),
            retry_after=failure.retry_after,
        )
