"""One exchange with an OpenAI-compatible server. Whatever goes wrong is a `Failure`."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any, Protocol

import structlog

from bidproof.agent.job import Failure
from bidproof.protocol.schemas import Schema
from bidproof_executor.handlers.llm.pace import Pace
from bidproof_executor.handlers.llm.replies import Completion
from bidproof_executor.handlers.llm.schemas import response_format
from bidproof_executor.handlers.llm.settings import ChatSettings

# The library takes a second to import, which agents without a model should not pay.
if TYPE_CHECKING:
    import openai

_BUSY = frozenset({408, 429, 502, 503, 504, 529})
_CONNECT_SECONDS = 10
# Well within the time for which an executor lets a job wait its turn.
_LONGEST_RETRY_AFTER_SECONDS = 600
_BYTES_PER_TOKEN = 4
_QUOTED_CHARS = 300

log = structlog.get_logger()


class Meter(Protocol):
    tokens: int
    spend_billionths: int | None


class Chat:
    """Await `wait_turn` before each `ask`."""

    def __init__(self, settings: ChatSettings) -> None:
        self._settings = settings
        self._key = settings.read_key()
        self._name = f"{settings.model} at {settings.base_url}"
        self._pace = Pace(settings.requests_per_minute)
        self._client: openai.AsyncOpenAI | None = None
        self._has_answered = False
        # Why requests are paused, if they are.
        self.trouble: str | None = None

    async def wait_turn(self) -> None:
        self._connected()  # or the slow first import would bunch up the turns that follow
        await self._pace.wait_turn()

    async def ask(
        self, messages: Sequence[Mapping[str, str]], schema: Schema | None = None, *, meter: Meter
    ) -> str:
        """The text of a whole reply. `meter` counts the cost of a useless one too."""
        # The estimate stands if the call is cancelled: the provider bills it all the same.
        estimate = sum(_estimate(message["content"]) for message in messages)
        before = meter.tokens, meter.spend_billionths or 0

        def count(sent: int, received: int) -> None:
            meter.tokens = before[0] + sent + received
            if (cost := self._settings.cost_of(sent, received)) is not None:
                meter.spend_billionths = before[1] + cost

        count(estimate, 0)
        try:
            completion = await self._complete(messages, schema)
        except Failure:
            count(0, 0)
            raise
        count(*completion.tokens(estimate, _estimate(completion.content)))
        return completion.text()

    async def close(self) -> None:
        if self._client:
            await self._client.close()
            self._client = None

    def _connected(self) -> "openai.AsyncOpenAI":
        import openai

        key = self._key or "none"
        # Left out, these would come from OPENAI_* variables meant for another server.
        headers: dict[str, Any] = {
            "Authorization": f"Bearer {key}",
            "OpenAI-Organization": openai.omit,
            "OpenAI-Project": openai.omit,
        }
        self._client = self._client or openai.AsyncOpenAI(
            base_url=self._settings.base_url,
            api_key=key,
            default_headers=headers,
            max_retries=0,
            timeout=openai.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False),
        )
        return self._client

    async def _complete(
        self, messages: Sequence[Mapping[str, str]], schema: Schema | None
    ) -> Completion:
        import openai

        settings = self._settings
        fields: dict[str, Any] = {
            "model": settings.model,
            "messages": messages,
            "max_tokens": settings.max_tokens,
            "temperature": settings.temperature,
            "response_format": response_format(settings.structured_output, schema),
        }
        body = {name: value for name, value in fields.items() if value is not None}
        sent_at = time.monotonic()
        try:
            reply = await self._connected().post(
                "/chat/completions", body=body | settings.extra_body, cast_to=bytes
            )
        except openai.APIStatusError as error:
            raise self._refused(error, sent_at) from None
        except openai.APIConnectionError:
            raise self._unreachable(sent_at) from None
        self._has_answered = True
        self.trouble = None
        self._pace.recover(sent_at)
        if not (completion := Completion.read(reply)):
            said = self._quote(reply.decode(errors="replace"))
            raise Failure(f"{self._name} sent no chat completion; check base_url. It said: {said}")
        return completion

    def _unreachable(self, sent_at: float) -> Failure:
        # A server that never answered is more likely a wrong address than an outage.
        if not self._has_answered:
            return Failure(f"cannot reach {self._name}; check base_url, and that the server runs")
        return Failure(f"lost the connection to {self._name}", retry_after=self._pause(sent_at))

    def _refused(self, error: "openai.APIStatusError", sent_at: float) -> Failure:
        status = error.status_code
        answered = f"{self._name} answered {status}"
        # Servers quote parts of a key that they refuse, so their words are left out.
        if status in (401, 403):
            variable = self._settings.api_key_env
            advice = f"check the key in {variable}" if variable else "name a key with api_key_env"
            return Failure(f"{answered}; {advice}")
        if status < 400:
            return Failure(f"{answered}, and redirects are not followed; correct base_url")
        detail = (
            error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        )
        said = self._quote(str(detail or "nothing"))
        if status == 404:
            return Failure(
                f"{answered}; check model, and that base_url ends in /v1. It said: {said}"
            )
        if status < 500 and status not in _BUSY:
            return Failure(f"{answered}: {said}")
        self._has_answered = True
        seconds = self._pause(sent_at, status, retry_after(error.response.headers, time.time()))
        # A plain 500 may be this task's doing, so it costs a round, or the task would never end.
        return Failure(f"{answered}: {said}", retry_after=seconds if status in _BUSY else None)

    def _pause(
        self, sent_at: float, status: int | None = None, asked: float | None = None
    ) -> float:
        seconds = self._pace.slow_down(sent_at, asked)
        self.trouble = f"{self._name} {f'answered {status}' if status else 'does not answer'}"
        log.warning("model_paused", model=self._name, status=status, seconds=round(seconds, 1))
        return seconds

    def _quote(self, said: str) -> str:
        hidden = said.replace(self._key, "[key]") if self._key else said
        return " ".join(hidden.split())[:_QUOTED_CHARS]


def retry_after(headers: Mapping[str, str], now: float) -> float | None:
    """The seconds that a server asks for, as a number or as a date."""
    text, seconds = headers.get("retry-after", ""), 0.0
    try:
        seconds = float(text)
    except ValueError:
        with suppress(ValueError, OverflowError):
            seconds = parsedate_to_datetime(text).timestamp() - now
    return min(seconds, _LONGEST_RETRY_AFTER_SECONDS) if seconds > 0 else None


def _estimate(text: str) -> int:
    return -(-len(text.encode()) // _BYTES_PER_TOKEN)
