"""Posts notifications to the webhook. It sends only what is committed as `submitting`."""

import asyncio
import ssl
import time
from collections.abc import Callable
from functools import cache

from bidproof.common.asyncio_tasks import end
from bidproof.decisions.views import Notification
from bidproof.decisions.webhooks import signed_headers
from bidproof.runtime.core.messages import Internal
from bidproof.runtime.definition import Reader
from bidproof_decisions.prefetch import SQL
from bidproof_decisions.rules.notifications import Attempted
from bidproof_decisions.state import DecisionsState

_SHORTEST_NAP_SECONDS = 0.1
_LONGEST_NAP_SECONDS = 1
_ANSWER_SECONDS = 10

_tls = cache(ssl.create_default_context)


async def deliver(reader: Reader[DecisionsState], report: Callable[[Internal], None]) -> None:
    # Each attempt stays here until its outcome is committed, so that it is made once.
    attempts: dict[tuple[str, int], asyncio.Task[None]] = {}

    async def attempt(id: str, before: int, url: str, secret: str, snapshot: str) -> None:
        body = Notification.from_json(snapshot).to_json()
        error = await _post(url, body, signed_headers(secret, id, body, time.time()))
        report(Attempted(id=id, attempts_before=before, error=error))

    try:
        while True:
            await asyncio.sleep(max(_seconds_to_wait(reader.state), _SHORTEST_NAP_SECONDS))
            if _seconds_to_wait(reader.state) > 0:
                continue
            due = set(map(tuple, await reader.fetch(SQL["due_attempts"], time.time())))
            for key in [key for key, task in attempts.items() if task.done() and key not in due]:
                attempts.pop(key).result()
            for id, before in due - attempts.keys():
                for row in await reader.fetch(SQL["posting"], id):
                    attempts[id, before] = asyncio.create_task(attempt(id, before, **row))
    finally:
        await end(*attempts.values())


def _seconds_to_wait(state: DecisionsState) -> float:
    """Until an attempt is due, or until it is time to look for new ones in memory."""
    return min([_LONGEST_NAP_SECONDS, *(row.due_at - time.time() for row in state.in_flight())])


async def _post(url: str, body: bytes, headers: dict[str, str]) -> str | None:
    """Returns what went wrong, without the URL or the reply, which may hold secrets."""
    import httpx2  # most deployments have no webhook, and start faster without it

    headers = {**headers, "content-type": "application/json"}
    try:
        async with (
            asyncio.timeout(_ANSWER_SECONDS),
            httpx2.AsyncClient(timeout=None, verify=_tls()) as http,
            http.stream("POST", url, content=body, headers=headers) as reply,
        ):
            return None if reply.is_success else f"the webhook answered {reply.status_code}"
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        return f"the webhook did not answer: {type(error).__name__}"
