"""One exchange with an OpenAI-compatible server. Whatever goes wrong is a `Trouble`."""

import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any

from bidproof.protocol.schemas import Schema
from bidproof_executor.handlers.llm.content import text_in
from bidproof_executor.handlers.llm.dialect import Dialect
from bidproof_executor.handlers.llm.keys import without_key, without_pieces_of_key
from bidproof_executor.handlers.llm.prompts import Messages
from bidproof_executor.handlers.llm.replies import Completion
from bidproof_executor.handlers.llm.settings import ChatSettings
from bidproof_executor.handlers.llm.transcripts import Transcript
from bidproof_executor.handlers.llm.troubles import Complaint, Whose, sort

# The library takes a second to import, which agents without a model should not pay.
if TYPE_CHECKING:
    import openai

_CONNECT_SECONDS = 10
# Well within the time for which an executor lets a job wait its turn.
_LONGEST_RETRY_AFTER_SECONDS = 600
_QUOTED_CHARS = 300
_SEARCHED_CHARS = 10_000


class Trouble(Exception):
    def __init__(self, whose: Whose, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.whose = whose
        self.status = status
        self.retry_after: float | None = None
        # A reply that broke off, and is billed all the same.
        self.completion: Completion | None = None


class Server:
    def __init__(self, settings: ChatSettings) -> None:
        self.name = f"{settings.model} at {settings.base_url}"
        self._settings = settings
        self._key = settings.read_key()
        self._dialect = Dialect(settings)
        self._transcript = Transcript(self._key)
        self._client: openai.AsyncOpenAI | None = None
        self._has_answered = False

    async def complete(
        self, messages: Messages, schema: Schema | None, about: dict[str, Any]
    ) -> Completion:
        """`about` says in the transcript what the request is for."""
        while True:
            request = self._dialect.request(messages, schema)
            status, headers, body = await self._post(request, about)
            completion = Completion.read(body) if status < 300 else None
            if completion and not completion.broke_off:
                self._has_answered = True
                return completion
            complaint = completion.complaint() if completion else Complaint.read(status, body)
            if completion or not self._dialect.learn(request, complaint):
                break
        if status < 300 and not (completion or self._has_answered):
            said = self._quote(complaint.words)
            no_chat = f"{self.name} sent no chat completion; check base_url. It said: {said}"
            raise Trouble("agent", no_chat, status)
        trouble = self._sorted(complaint, messages)
        trouble.retry_after, trouble.completion = retry_after(headers, time.time()), completion
        self._has_answered |= trouble.whose != "agent"
        raise trouble

    async def close(self) -> None:
        if self._client:
            await self._client.close()
            self._client = None

    def connect(self) -> "openai.AsyncOpenAI":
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

    async def _post(
        self, request: dict[str, Any], about: dict[str, Any]
    ) -> tuple[int, Mapping[str, str], bytes]:
        import openai

        status, reply = None, ""
        headers: Mapping[str, str] = {}
        try:
            body = await self.connect().post("/chat/completions", body=request, cast_to=bytes)
            status, reply = 200, without_key(body.decode(errors="replace"), self._key)
            return status, headers, reply.encode()
        except openai.APIStatusError as error:
            status, headers = error.status_code, error.response.headers
            reply = without_pieces_of_key(error.response.text[:_SEARCHED_CHARS], self._key)
            return status, headers, error.response.content
        except openai.APIConnectionError as error:
            raise self._unreachable(error) from None
        finally:
            self._transcript.add(about, request, status, reply)

    def _unreachable(self, error: Exception) -> Trouble:
        if not type(error.__cause__).__name__.startswith(("Connect", "Proxy")):
            return Trouble("unclear", f"lost the connection to {self.name}")
        # A server that never answered is more likely a wrong address than an outage.
        if self._has_answered:
            return Trouble("moment", f"cannot reach {self.name}")
        return Trouble(
            "agent", f"cannot reach {self.name}; check base_url, and that the server runs"
        )

    def _sorted(self, complaint: Complaint, messages: Messages) -> Trouble:
        prompt = "\n".join(text_in(message["content"]) for message in messages)
        whose, advice = sort(complaint, prompt, self._settings.api_key_env)
        status, said = complaint.status, self._quote(complaint.words)
        answered = f"{self.name} answered {'with an error' if status == 200 else status}"
        message = f"{answered}; {advice}. It said: {said}" if advice else f"{answered}: {said}"
        return Trouble(whose, message, status)

    def _quote(self, said: str) -> str:
        hidden = without_pieces_of_key(said[:_SEARCHED_CHARS], self._key)
        return " ".join(hidden.split())[:_QUOTED_CHARS] or "nothing"


def retry_after(headers: Mapping[str, str], now: float) -> float | None:
    """The seconds that a server asks for, as a number or as a date."""
    text, seconds = headers.get("retry-after", ""), 0.0
    try:
        seconds = float(text)
    except ValueError:
        with suppress(ValueError, OverflowError):
            seconds = parsedate_to_datetime(text).timestamp() - now
    return min(seconds, _LONGEST_RETRY_AFTER_SECONDS) if seconds > 0 else None
