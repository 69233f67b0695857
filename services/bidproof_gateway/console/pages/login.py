"""Signing in with a one-time link, and out."""

from fastapi import APIRouter, Request, Response

from bidproof.errors import Forbidden, Unauthorized
from bidproof_gateway.auth import gateway_of
from bidproof_gateway.console.html import redirect
from bidproof_gateway.console.session import Cookie, Posting

router = APIRouter()


@router.get("/login")
async def login(request: Request, token: str, review: str = "") -> Response:
    try:
        session = await gateway_of(request).tokens.redeem(token)
    except (Unauthorized, Forbidden):
        raise Unauthorized("this link has been used, or has expired") from None
    response = redirect("batch/review", id=review) if review else redirect()
    Cookie(request, "session").write(response, session)
    return response


@router.post("/logout")
async def logout(post: Posting) -> Response:
    await post.client.tokens.revoke(post.token)
    response = redirect()
    Cookie(post.request, "session").write(response, "")
    return response
