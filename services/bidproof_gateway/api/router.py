"""What the routes of `/api` share: the caller is known first, and bodies are exact JSON."""

import warnings
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Annotated, Any
from urllib.parse import unquote

import pydantic_core
from fastapi import APIRouter, Depends, Path, Request, Response
from fastapi.routing import APIRoute
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from starlette.datastructures import MutableHeaders

from bidproof.errors import Invalid
from bidproof.protocol.limits import MAX_MESSAGE_BYTES, MAX_PAGE_ITEMS
from bidproof_gateway import errors
from bidproof_gateway.auth import BEARER, Caller, bearer_token, gateway_of
from bidproof_gateway.guard import limited


def _decoded(segment: str) -> str:
    try:
        return unquote(segment, errors="strict")
    except UnicodeDecodeError:
        raise ValueError("is not percent-encoded UTF-8") from None


Segment = Annotated[str, Path(description="Percent-encoded, slashes too"), AfterValidator(_decoded)]


class Parameters(BaseModel):
    """A query string. An unknown name is refused, so that no mistyped filter is silent."""

    model_config = ConfigDict(extra="forbid")


class Paged(Parameters):
    cursor: int | None = Field(None, ge=0, description="The `next` of the page before")
    limit: int = Field(100, ge=1, le=MAX_PAGE_ITEMS)


class _JsonRequest(Request):
    """Parses as the bus does. Python's own parser lets NaN and lone surrogates in."""

    parsed: Any = None

    @classmethod
    async def read(cls, request: Request) -> Request:
        # Whatever it is labelled, as by `curl -d`. With no cookies, no form can be forged.
        MutableHeaders(scope=request.scope)["content-type"] = "application/json"
        exact = cls(request.scope, limited(request.scope, request.receive, MAX_MESSAGE_BYTES))
        if body := await exact.body():
            try:
                exact.parsed = pydantic_core.from_json(body, allow_inf_nan=False)
            except ValueError as error:
                raise Invalid(f"the body is not JSON: {error}") from None
        return exact

    async def json(self) -> Any:
        return self.parsed


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if self.body_field:
            # Our models are built on first use, when FastAPI no longer mutes a false alarm.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                self.body_field.validate(None)

        async def admit_and_handle(request: Request) -> Response:
            # Not a dependency, since FastAPI would read a stranger's whole body before it.
            token = await bearer_token(request)
            request.state.caller = await gateway_of(request).on_behalf_of(token)
            return await handle(await _JsonRequest.read(request) if self.body_field else request)

        return admit_and_handle


async def _closing(caller: Caller) -> AsyncIterator[None]:
    try:
        yield
    finally:
        await caller.close()


def api_router(tag: str) -> APIRouter:
    return APIRouter(
        prefix="/api",
        tags=[tag],
        route_class=_Route,
        dependencies=[Depends(BEARER), Depends(_closing)],
        responses=errors.DOCUMENTED,
        generate_unique_id_function=lambda route: route.name,
    )
