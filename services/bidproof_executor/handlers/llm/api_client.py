"""One exchange with an OpenAI-compatible server. Whatever goes wrong is a `Trouble`."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from bidproof.errors import Invalid
from bidproof.protocol.schemas import Schema
from bidproof_executor.handlers.llm.content import text_in
from bidproof_executor.handlers.llm.dialect import Dialect
from bidproof_executor.handlers.llm.keys import without_key, without_pieces_of_key
from bidproof_executor.handlers.llm.prompts import Messages
from bidproof_executor.handlers.llm.replies import Completion
from bidproof_executor.handlers.llm.settings import ChatSettings
from bidproof_executor.handlers.llm.transcripts import Transcript
from bidproof_executor.handlers.llm.troubles import Complaint, Whose, sort

# An agent without a model neither imports it nor needs it installed.
if TYPE_CHECKING:
    import httpx2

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
        if not find_spec("httpx2"):
            raise Invalid("a model needs an HTTP client: pip install './deploy/agent[models]'")
        # Without the model: messages begin with the agent's name, which is often the same.
        self.name = f"the server at {settings.base_url}"
        self._settings = settings
        self._key = settings.read_key()
        self._dialect = Dialect(settings)
        self._transcript = Transcript(self._key)
        self._client: httpx2.AsyncClient | None = None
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
        trouble = self._sorted(complaint, status, messages)
        trouble.retry_after, trouble.completion = retry_after(headers, time.time()), completion
        self._has_answered |= trouble.whose != "agent"
        raise trouble

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()
            self._client = None

    def connect(self) -> "httpx2.AsyncClient":
        import httpx2

        self._client = self._client or httpx2.AsyncClient(
            headers=_headers(self._key),
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            # The agent's slots bound the requests.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=100),
            follow_redirects=False,
        )
        return self._client

    async def _post(
        self, request: dict[str, Any], about: dict[str, Any]
    ) -> tuple[int, Mapping[str, str], bytes]:
        import httpx2

        status, reply = None, ""
        try:
            url = f"{self._settings.base_url}/chat/completions"
            response = await self.connect().post(url, json=request)
            if response.is_success:
                status = 200
                reply = without_key(response.content.decode(errors="replace"), self._key)
                return status, {}, reply.encode()
            status = response.status_code
            reply = without_pieces_of_key(response.text[:_SEARCHED_CHARS], self._key)
            return status, response.headers, response.content
        except (httpx2.HTTPError, OSError) as error:
            connecting = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
            raise self._unreachable(was_connected=not isinstance(error, connecting)) from None
        finally:
            self._transcript.add(about, request, status, reply)

    def _unreachable(self, *, was_connected: bool) -> Trouble:
        if was_connected:
            return Trouble("unclear", f"lost the connection to {self.name}")
        # A server that never answered is more likely a wrong address than an outage.
        if self._has_answered:
            return Trouble("moment", f"cannot reach {self.name}")
        return Trouble(
            "agent", f"cannot reach {self.name}; check base_url, and that the server runs"
        )

    def _sorted(self, complaint: Complaint, http_status: int, messages: Messages) -> Trouble:
        prompt = "\n".join(text_in(message["content"]) for message in messages)
        whose, advice = sort(complaint, prompt, self._settings.api_key_env)
        status, said = complaint.status, self._quote(complaint.words)
        answered = f"{self.name} answered {http_status}"
        if http_status == 200:
            answered += " with an error inside" + f" (code {status})" * (status != 200)
        message = f"{answered}; {advice}. It said: {said}" if advice else f"{answered}: {said}"
        return Trouble(whose, message, status)

    def _quote(self, said: str) -> str:
        hidden = without_pieces_of_key(said[:_SEARCHED_CHARS], self._key)
        return " ".join(hidden.split())[:_QUOTED_CHARS] or "nothing"


def _headers(key: str | None) -> dict[str, str]:
    """OPENAI_CUSTOM_HEADERS has a `Name: value` on each line, as for OpenAI's own client."""
    lines = (
        line.partition(":") for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    )
    custom = {name.strip().lower(): value.strip() for name, colon, value in lines if colon}
    usual = {"accept": "application/json", "user-agent": "bidproof"}
    # A key in that variable is meant for another server.
    return usual | custom | {"authorization": f"Bearer {key or 'none'}"}


def retry_after(headers: Mapping[str, str], now: float) -> float | None:
    """The seconds that a server asks for, as a number or as a date."""
    text, seconds = headers.get("retry-after", ""), 0.0
    try:
        seconds = float(text)
    except ValueError:
        with suppress(ValueError, OverflowError):
            seconds = parsedate_to_datetime(text).timestamp() - now
    return min(seconds, _LONGEST_RETRY_AFTER_SECONDS) if seconds > 0 else None
