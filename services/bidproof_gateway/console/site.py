"""Joins the pages into one application, with its own headers and its refusals as pages."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bidproof.errors import BidproofError, NotFound
from bidproof_gateway.console import assets
from bidproof_gateway.console.html import redirect, render
from bidproof_gateway.console.pages import (
    accuracy,
    agents,
    batches,
    campaigns,
    decision,
    inbox,
    log,
    login,
    overview,
    tasks,
    upload,
)
from bidproof_gateway.errors import as_invalid, status_of

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
}
_TITLES = {
    401: "Sign in",
    403: "Not allowed",
    404: "Not found",
    500: "Something went wrong",
    503: "The market does not answer",
}


def install(app: FastAPI) -> None:
    site = FastAPI(openapi_url=None, redirect_slashes=False)
    site.state = app.state
    pages = (accuracy, agents, batches, campaigns, decision, inbox, log, login, overview, tasks)
    for page in (*pages, upload):
        site.include_router(page.router)
    site.add_api_route("/assets/{version}/{name}", _asset)
    for kind in (BidproofError, RequestValidationError, HTTPException, Exception):
        site.add_exception_handler(kind, _problem)
    app.mount(assets.ROOT, _with_headers(site))
    for path in ("/", assets.ROOT):
        app.add_route(path, lambda _: redirect(), include_in_schema=False)


async def _asset(version: str, name: str) -> Response:
    if name not in {path.name for path in assets.STATIC.iterdir()}:
        raise NotFound("there is no such file")
    # During an upgrade, another replica's page may ask for a version that this one lacks.
    keep = "public, max-age=31536000, immutable" if version == assets.version() else "no-store"
    return FileResponse(assets.STATIC / name, headers={"Cache-Control": keep})


async def _problem(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = as_invalid(error)
    if isinstance(error, BidproofError):
        status, message = status_of(error), str(error)
    elif isinstance(error, HTTPException):
        status = error.status_code
        message = "there is no such page" if status == 404 else error.detail
    else:  # our own bug: it is raised again once this page is sent, and the guard logs it
        status, message = 500, "the gateway could not make this page. Its log says where it failed"
    return render(
        "problem",
        status,
        visitor=None if status == 401 else getattr(request.state, "visitor", None),
        attention=0,
        status=status,
        title=_TITLES.get(status, "That did not work"),
        message=message,
        field=getattr(error, "field", None),
    )


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await app(scope, receive, sending)

    return guarded
