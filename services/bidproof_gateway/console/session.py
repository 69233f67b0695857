"""Who is signed in. The session's token is in a cookie, so any replica can serve any request."""

import asyncio
import hmac
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import quote, unquote

from fastapi import Depends, Request, Response
from starlette.datastructures import FormData

from bidproof.client.client import Client
from bidproof.decisions.definition import NEEDS_ATTENTION
from bidproof.errors import Forbidden, Unauthorized, Unavailable
from bidproof.protocol.limits import MIB
from bidproof_gateway.auth import acting_for
from bidproof_gateway.console.assets import ROOT
from bidproof_gateway.console.form_words import BadField
from bidproof_gateway.console.html import render
from bidproof_gateway.guard import limited

_MAX_FORM_BYTES = 32 * MIB
_MAX_NOTES_CHARS = 3000
_BADGE_SECONDS = 1
_SECTIONS = {
    "": ("Overview", {"admin", "requester"}),
    "decisions": ("Decisions", {"admin", "requester", "arbiter"}),
    "batches": ("Batches", {"admin", "requester"}),
    "tasks": ("Tasks", {"admin", "requester"}),
    "agents": ("Agents", {"admin", "requester", "arbiter"}),
    "campaigns": ("Campaigns", {"admin", "requester"}),
    "log": ("Log", {"admin", "requester", "arbiter", "agent"}),
}


@dataclass(frozen=True)
class Cookie:
    request: Request
    purpose: str

    @property
    def name(self) -> str:
        # Browsers share cookies between ports, and one machine may run several markets.
        return f"bidproof_{self.purpose}_{self.request.url.port or 0}"

    def read(self) -> str:
        return self.request.cookies.get(self.name, "")

    def write(self, response: Response, value: str) -> None:
        """An empty value removes it. Lax, so that a link from a chat opens signed in."""
        schemes = (self.request.url.scheme, self.request.headers.get("x-forwarded-proto"))
        response.set_cookie(
            self.name,
            value,
            max_age=None if value else 0,
            path=ROOT,
            secure="https" in schemes,
            httponly=True,
            samesite="lax",
        )


@dataclass(frozen=True)
class Visitor:
    request: Request
    client: Client
    token: str

    @property
    def submits(self) -> bool:
        return self.client.role in ("admin", "requester")

    @property
    def decides(self) -> bool:
        return self.client.role in ("admin", "arbiter")

    @property
    def sections(self) -> dict[str, str]:
        role = self.client.role
        return {path: name for path, (name, roles) in _SECTIONS.items() if role in roles}

    @property
    def is_refresh(self) -> bool:
        """Whether the page's script asks, and not a person."""
        return "bidproof-refresh" in self.request.headers

    @property
    def csrf(self) -> str:
        return hmac.new(self.token.encode(), b"csrf", "sha256").hexdigest()

    def name_of(self, requester: str, id: str) -> str:
        return id if requester == self.client.name else f"{requester}/{id}"

    async def page(self, template: str, **values: Any) -> Response:
        # Notes are for the page that a person sees, not for its refreshes.
        cookie = Cookie(self.request, "notes")
        notes = "" if self.is_refresh else unquote(cookie.read())
        shared = {"visitor": self, "attention": await self._attention()}
        response = render(template, **shared, notes=notes.splitlines(), **values)
        if notes:
            cookie.write(response, "")
        return response

    async def _attention(self) -> int:
        """The inbox's badge: what waits for a response or a review. No page fails for it."""
        if "decisions" in self.sections:
            with suppress(Unavailable, TimeoutError):
                state = await asyncio.wait_for(self.client.decisions.state(), _BADGE_SECONDS)
                waiting = (*NEEDS_ATTENTION, "pending_review")
                return sum(state.counts.get(status, 0) for status in waiting)
        return 0


@dataclass(frozen=True)
class Post(Visitor):
    """A form that has been shown to come from one of this session's pages."""

    form: FormData

    def text(self, name: str) -> str:
        value = self.form.get(name)
        return value.replace("\r\n", "\n") if isinstance(value, str) else ""

    def number(self, name: str) -> int | None:
        if not (text := self.text(name).strip()):
            return None
        if not text.isdecimal() or len(text) > 16:
            raise BadField(name, f"the {name.replace('_', ' ')} must be a whole number, 0 or more")
        return int(text)

    def tell(self, response: Response, *notes: str) -> Response:
        """Show these on the next page."""
        if notes:
            text = quote("\n".join(notes), safe="", errors="replace")
            Cookie(self.request, "notes").write(response, text[:_MAX_NOTES_CHARS])
        return response


async def _visitor(request: Request) -> AsyncIterator[Visitor]:
    if not (token := Cookie(request, "session").read()):
        raise Unauthorized("you are not signed in")
    async with acting_for(request, token) as client:
        request.state.visitor = visitor = Visitor(request, client, token)
        yield visitor


Visiting = Annotated[Visitor, Depends(_visitor)]


async def _post(request: Request, visitor: Visiting) -> AsyncIterator[Post]:
    forged = Forbidden("this form is not from your session; reload the page and send it again")
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise forged
    bounded = Request(request.scope, limited(request.scope, request.receive, _MAX_FORM_BYTES))
    async with bounded.form(max_files=1, max_part_size=4 * MIB) as form:
        post = Post(request, visitor.client, visitor.token, form)
        if not hmac.compare_digest(post.text("csrf").encode(errors="replace"), post.csrf.encode()):
            raise forged
        yield post


Posting = Annotated[Post, Depends(_post)]
