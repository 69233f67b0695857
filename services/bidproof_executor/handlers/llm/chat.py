"""Gets a usable answer from a model, or says whose trouble it is that there is none."""

import json
import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import structlog

from bidproof.agent.job import CannotDo, CannotWork, Failure
from bidproof.protocol.json_values import sha256
from bidproof.protocol.schemas import Schema
from bidproof_executor.handlers.llm.api_client import Server, Trouble
from bidproof_executor.handlers.llm.content import media_in, text_in
from bidproof_executor.handlers.llm.cut_prompts import PADDING, CutPrompts
from bidproof_executor.handlers.llm.pace import Pace
from bidproof_executor.handlers.llm.prompts import Messages
from bidproof_executor.handlers.llm.replies import Completion, Malformed
from bidproof_executor.handlers.llm.settings import ChatSettings

_BYTES_PER_TOKEN = 4
_TOKENS_PER_FILE = 1000
_ROWS_KEPT = 10_000
_QUOTED_REPLY_CHARS = 4000
# A row that keeps breaking the server is hopeless only if the server works in between.
_BREAKS_TO_PROBE = 3
_BREAKS_TO_GIVE_UP = 5
_LONE_BREAKS_TO_GIVE_UP = 2
_PROBE: Messages = [{"role": "user", "content": "Reply with the word OK."}]

T = TypeVar("T")
log = structlog.get_logger()


class Meter(Protocol):
    tokens: int
    spend_billionths: int | None
    extra_calls: int
    may_call_again: bool

    def model_call(self, model: str) -> AbstractContextManager[None]: ...


@dataclass
class _Row:
    """What is remembered of a prompt from one run to the next."""

    breaks: int = 0
    lone_breaks: int = 0  # of those, the ones after which the server had worked
    broke_at: float = math.inf
    broke_with: int | None = None
    doubted_tokens: int | None = None
    correction: str = ""


class _AskAgain(Exception):
    pass


class Chat:
    """Await `wait_turn` before each `ask`."""

    def __init__(self, settings: ChatSettings) -> None:
        self._settings = settings
        self._server = Server(settings)
        self._pace = Pace(settings.requests_per_minute)
        self._cut_prompts = CutPrompts()
        self._rows: dict[str, _Row] = {}
        # When the latest request was sent that the server handled.
        self._worked_at = -math.inf
        self._troubled_since: float | None = None
        # Why requests are paused, if they are.
        self.trouble: str | None = None

    async def wait_turn(self) -> None:
        self._server.connect()  # or the slow first import would bunch up the turns that follow
        await self._pace.wait_turn()

    async def ask(
        self,
        messages: Messages,
        schema: Schema | None,
        read: Callable[[str], T],
        *,
        meter: Meter,
        about: dict[str, Any],
    ) -> T:
        """What `read` makes of a whole reply. If it raises `Malformed`, the model gets one repair.

        `meter` counts the cost of useless replies too. `about` names the work, for the transcript.
        """
        key = sha256(json.dumps([about, messages]).encode())
        row = self._rows.pop(key, None) or _Row()
        try:
            if row.breaks >= _BREAKS_TO_PROBE and self._worked_at < row.broke_at:
                await self._probe(row, meter, about)
            while True:
                try:
                    return await self._try(row, messages, schema, read, meter, about)
                except _AskAgain as why:
                    if not meter.may_call_again:
                        raise Failure(f"{why}; it will be asked again", retry_after=0) from None
                await self._pace.wait_turn()
                meter.extra_calls += 1
        except Failure as failure:
            if failure.retry_after is not None:
                self._remember(key, row)
            raise

    async def close(self) -> None:
        await self._server.close()

    async def _try(
        self,
        row: _Row,
        messages: Messages,
        schema: Schema | None,
        read: Callable[[str], T],
        meter: Meter,
        about: dict[str, Any],
    ) -> T:
        padding = PADDING if row.doubted_tokens else ""
        messages, sent_at = _followed_by(messages, row.correction, padding), time.monotonic()
        try:
            with meter.model_call(self._settings.model):
                completion = await self._send(messages, schema, meter, about)
        except Trouble as trouble:
            raise self._failure(trouble, row, sent_at) from None
        self._check_prompt(row, messages, completion.prompt_tokens)
        reply = ""
        try:
            reply = completion.text()
            return read(reply)
        except Malformed as fault:
            if row.correction:
                raise CannotDo(f"{fault}, even after a repair", "invalid_output") from None
            row.correction = (
                f"Your last reply was:\n{reply[:_QUOTED_REPLY_CHARS]}\n\n"
                f"It could not be used: {fault}. Send the whole reply again, corrected."
            )
            raise _AskAgain(str(fault)) from None

    async def _send(
        self, messages: Messages, schema: Schema | None, meter: Meter, about: dict[str, Any]
    ) -> Completion:
        estimate = sum(
            _estimate(text_in(each["content"])) + _TOKENS_PER_FILE * media_in(each["content"])
            for each in messages
        )
        before = meter.tokens, meter.spend_billionths or 0

        def count(sent: int, received: int) -> None:
            meter.tokens = before[0] + sent + received
            if (cost := self._settings.cost_of(sent, received)) is not None:
                meter.spend_billionths = before[1] + cost

        # The estimate stands if the call is cancelled: the provider bills it all the same.
        count(estimate, 0)
        sent_at = time.monotonic()
        try:
            completion = await self._server.complete(messages, schema, about)
        except Trouble as trouble:
            part = trouble.completion
            is_billed = part and (part.usage or part.content)
            count(*part.tokens(estimate, _estimate(part.content)) if part and is_billed else (0, 0))
            raise
        count(*completion.tokens(estimate, _estimate(completion.content)))
        self._note_working(sent_at)
        return completion

    async def _probe(self, row: _Row, meter: Meter, about: dict[str, Any]) -> None:
        """Spend this run on a tiny request, to tell a bad row from an outage."""
        sent_at = time.monotonic()
        try:
            with meter.model_call(self._settings.model):
                await self._send(_PROBE, None, meter, about)
        except Trouble as trouble:
            if trouble.whose in ("moment", "agent") or trouble.status == row.broke_with:
                raise self._failure(trouble, _Row(), sent_at) from None
            self._note_working(sent_at)
        raise Failure(f"{self._server.name} failed on it, but answers others", retry_after=0)

    def _check_prompt(self, row: _Row, messages: Messages, counted: int | None) -> None:
        judged = self._cut_prompts.judge(messages, counted, row.doubted_tokens)
        if judged == "cut":
            raise CannotDo(
                f"{self._server.name} cut the prompt to {counted:,} tokens, so the model saw only "
                "a part of it. Raise the server's context: for Ollama, start it with a larger "
                "OLLAMA_CONTEXT_LENGTH, such as 32768"
            )
        row.doubted_tokens = counted if judged == "doubtful" else None
        if row.doubted_tokens:
            raise _AskAgain("the server may have cut the prompt")

    def _failure(self, trouble: Trouble, row: _Row, sent_at: float) -> Failure:
        now = time.monotonic()
        if trouble.whose == "agent":
            return CannotWork(str(trouble))
        if trouble.whose == "row":
            return CannotDo(str(trouble))
        if trouble.whose == "unclear":
            is_lone = self._worked_at > row.broke_at
            row.breaks, row.lone_breaks = row.breaks + 1, row.lone_breaks + is_lone
            row.broke_at, row.broke_with = now, trouble.status
            is_hopeless = row.breaks >= _BREAKS_TO_GIVE_UP and is_lone
            if is_hopeless and row.lone_breaks >= _LONE_BREAKS_TO_GIVE_UP:
                return CannotDo(f"{trouble} ({row.breaks} times, while other requests succeeded)")
        seconds = self._pace.slow_down(sent_at, trouble.retry_after)
        self.trouble = str(trouble)
        self._troubled_since = since = self._troubled_since or now
        if now + seconds - since > self._settings.retry_seconds:
            self._troubled_since = None
            return CannotWork(
                f"{trouble} (this outlasts retry_seconds, {self._settings.retry_seconds:g})"
            )
        log.warning(
            "model_paused",
            model=self._settings.model,
            status=trouble.status,
            seconds=round(seconds, 1),
        )
        return Failure(str(trouble), retry_after=seconds)

    def _note_working(self, sent_at: float) -> None:
        self._worked_at = max(self._worked_at, sent_at)
        self.trouble = self._troubled_since = None
        self._pace.recover(sent_at)

    def _remember(self, key: str, row: _Row) -> None:
        if row != _Row():
            self._rows[key] = row
        if len(self._rows) > _ROWS_KEPT:
            del self._rows[next(iter(self._rows))]


def _followed_by(messages: Messages, *texts: str) -> Messages:
    """They join the last message, since Ollama silently drops earlier ones that do not fit."""
    if not (more := "\n\n".join(filter(None, texts))):
        return messages
    *earlier, last = messages
    content = last["content"]
    if isinstance(content, str):
        return [*earlier, last | {"content": f"{content}\n\n{more}"}]
    return [*earlier, last | {"content": [*content, {"type": "text", "text": more}]}]


def _estimate(text: str) -> int:
    return -(-len(text.encode()) // _BYTES_PER_TOKEN)
