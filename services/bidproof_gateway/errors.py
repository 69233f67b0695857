"""Refusals over HTTP: the bus's error, under the status that matches its code."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from bidproof.errors import BidproofError, Invalid, NotFound, from_faults
from bidproof.protocol.replies import Refusal

STATUSES = {
    "invalid": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "too_large": 413,
    "unavailable": 503,
}
DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {
        "description": f"The code is `{code}`",
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}},
    }
    for code, status in STATUSES.items()
}

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


def status_of(error: BidproofError) -> int:
    return STATUSES.get(error.code, 500)


def refusal(
    error: BidproofError, status: int | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    status = status or status_of(error)
    body = Refusal.of(error).to_json()
    return Response(body, status, headers or _HEADERS.get(status), "application/json")


def as_invalid(error: RequestValidationError) -> Invalid:
    """Name faults as the bus does, without FastAPI's leading `body` or `query`."""
    return from_faults([{**f, "loc": f["loc"][1:] or f["loc"]} for f in error.errors()])


def install(app: FastAPI) -> None:
    @app.exception_handler(BidproofError)
    async def refused(request: Request, error: BidproofError) -> Response:
        return refusal(error)

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Response:
        return refusal(as_invalid(error))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        if error.status_code == 404:
            return refusal(NotFound("there is no such route; /openapi.json lists them"))
        return refusal(Invalid(error.detail), error.status_code, error.headers)
