"""What every request passes through: a limit on its size, and a net under our own bugs."""

import structlog
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bidproof.common.logs import origin
from bidproof.errors import BidproofError, TooLarge
from bidproof.protocol.limits import MAX_FILE_BYTES, MIB
from bidproof_gateway.errors import refusal

log = structlog.get_logger()


def limited(scope: Scope, receive: Receive, max_bytes: int) -> Receive:
    """Refuse a longer body: at once if it states its length, or else when it gets there."""
    too_large = TooLarge(f"the body passes the limit of {max_bytes // MIB} MiB")
    if int(Headers(scope=scope).get("content-length", 0)) > max_bytes:
        raise too_large
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > max_bytes:
            raise too_large
        return message

    return counting


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = False

        async def sending(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                headers = MutableHeaders(scope=message)
                headers.setdefault("X-Content-Type-Options", "nosniff")
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        if scope["path"].startswith("/api/"):
            # Routed while still encoded, or an id's %2F would split the path. `Segment` decodes.
            scope = {**scope, "path": scope["raw_path"].decode("latin-1")}
        try:
            await self._app(scope, limited(scope, receive, MAX_FILE_BYTES), sending)
        except ClientDisconnect:
            pass
        except Exception as error:
            if not isinstance(error, BidproofError):
                log.error("request_failed", method=scope["method"], error=origin(error))
                error = BidproofError("the gateway could not answer; see its log")
            # An answer that has begun is left unfinished, so that nobody takes it for whole.
            if not started:
                await refusal(error)(scope, receive, sending)
