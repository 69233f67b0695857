"""One message of a consultation, from its claim to its reply."""

import asyncio
import math
import uuid
from contextlib import suppress

import structlog

from bidproof.agent.agent import Advice, Consultant
from bidproof.agent.job import Failure
from bidproof.common.logs import origin
from bidproof.common.text import shortened
from bidproof.decisions.consultation import Claimed, ClaimMessage, Consultation, ReplyToMessage
from bidproof.decisions.definition import MAX_PROSE_CHARS
from bidproof.decisions.requests import RequestFacts
from bidproof.errors import BidproofError, Invalid, Unavailable
from bidproof.protocol.base import Message
from bidproof.protocol.json_values import sha256, storable
from bidproof.transport.bus import Bus
from bidproof_executor.user_code.calls import Caller

MAX_FACT_REQUESTS = 10
_CLAIM_SECONDS = 10
_SHORTEST_PAUSE_SECONDS = 0.1

log = structlog.get_logger()


class ConsultantRunner:
    """Answers `slots` messages at once. The others stay `queued`, where a crash loses nothing."""

    def __init__(self, consultant: Consultant | None, slots: int, bus: Bus, caller: Caller) -> None:
        self._consultant = consultant
        self._bus = bus
        self._caller = caller
        self._slots = asyncio.Semaphore(slots)
        self._told: dict[tuple[str, str], Consultation] = {}
        self._closed = False

    @property
    def is_busy(self) -> bool:
        return bool(self._told)

    def close(self) -> None:
        """Claim no more messages."""
        self._closed = True

    async def attend(self, consultation: Consultation) -> None:
        if self._closed:
            return
        key = consultation.decision.id, consultation.message.id
        is_repeat = key in self._told
        self._told[key] = consultation  # the decision may be patched while its message waits
        if is_repeat:
            return
        try:
            async with self._slots:
                if not self._closed:
                    await self._answer(self._told[key])
        except BidproofError as refusal:
            log.info("message_let_go", decision=consultation.decision.id, code=refusal.code)
        finally:
            del self._told[key]

    async def _answer(self, consultation: Consultation) -> None:
        claim = ClaimMessage(
            id=consultation.decision.id, message_id=consultation.message.id, claim=uuid.uuid4().hex
        )
        lease = await self._claim(claim, patience=_CLAIM_SECONDS)
        replying = asyncio.create_task(self._reply(consultation, claim))
        try:
            while not (await asyncio.wait([replying], timeout=lease.heartbeat_seconds))[0]:
                with suppress(Unavailable):  # any other refusal means that it is no longer ours
                    await self._claim(claim, patience=lease.heartbeat_seconds)
            replying.result()
        finally:
            replying.cancel()
            await asyncio.gather(replying, return_exceptions=True)

    async def _claim(self, claim: ClaimMessage, patience: float) -> Claimed:
        return await self._bus.request("claim_message", claim.to_json(), Claimed, patience=patience)

    async def _reply(self, consultation: Consultation, claim: ClaimMessage) -> None:
        try:
            reply, requests = _read(await self._advise(consultation), claim)
        except Failure as failure:
            error = storable(str(failure)) or failure.failure_class
            reply, requests = ReplyToMessage(**claim.model_dump(), error=error), []
        # The requests go first: once the reply is in, the decision may be completed.
        for request in requests:
            try:
                await self._say("request_facts", request)
            except BidproofError as refusal:
                log.warning("fact_request_refused", decision=claim.id, code=refusal.code)
        await self._say("reply_message", reply)

    async def _advise(self, consultation: Consultation) -> object:
        if not (consultant := self._consultant):
            raise Failure(f"{self._bus.name} has no consultant; give it one, and ask again")
        clock = asyncio.get_running_loop().time
        give_up_at = clock() + consultant.timeout
        last_words = ""
        while True:
            try:
                returned, error, _ = await self._caller.call(
                    consultant.advise, consultation, give_up_at - clock()
                )
            except TimeoutError:
                late = (
                    f"the consultant ran past its timeout of {consultant.timeout:g} s{last_words}"
                )
                raise Failure(late) from None
            if error is None:
                return returned
            if not isinstance(error, Failure):
                log.warning("consultant_raised", error=origin(error))
                raise Failure(f"{type(error).__name__}: {error}")
            if error.retry_after is None or clock() + error.retry_after >= give_up_at:
                raise error
            last_words = f" ({error})"
            await asyncio.sleep(max(error.retry_after, _SHORTEST_PAUSE_SECONDS))

    async def _say(self, verb: str, body: Message) -> None:
        await self._bus.request(verb, body.to_json(), Message, patience=math.inf)


def _read(returned: object, claim: ClaimMessage) -> tuple[ReplyToMessage, list[RequestFacts]]:
    advice = returned if isinstance(returned, Advice) else Advice(_text(returned))
    questions = advice.fact_requests
    if not isinstance(questions, list | tuple):
        raise Failure("the consultant's fact_requests must be a list of texts")
    if len(questions) > MAX_FACT_REQUESTS:
        raise Failure(f"the consultant made more than {MAX_FACT_REQUESTS} fact requests at once")
    try:
        reply = ReplyToMessage.from_python({**claim.model_dump(), "text": _text(advice.text)})
        return reply, [_request(claim.id, _text(question)) for question in questions]
    except Invalid as error:
        raise Failure(f"the consultant's reply is not allowed: {error}") from None


def _request(decision: str, question: str) -> RequestFacts:
    # Keyed by its words, so that a consultant who repeats itself troubles people once.
    key = sha256(question.encode())
    return RequestFacts.from_python({"id": decision, "client_key": key, "question": question})


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise Failure(f"the consultant gave {type(value).__name__} in place of text")
    return shortened(value, MAX_PROSE_CHARS).encode(errors="replace").decode()
