"""Whom the gateway speaks for. Each service resolves a token from its own copy of them."""

from collections.abc import Mapping

from bidproof.errors import Forbidden, Unauthorized, Unavailable
from bidproof.protocol.tokens import Token, digest, is_for_consultation
from bidproof.runtime.core.messages import TokenChanged
from bidproof.runtime.core.state import State
from bidproof.runtime.core.step import Step


def on_token(state: State, step: Step, changed: TokenChanged) -> None:
    if changed.token:
        state.tokens.put(changed.token)
    else:
        state.tokens.drop(changed.digest)


def resolve(
    tokens: Mapping[str, Token], secret: str, now: float, *, service: str, consultation: bool
) -> Token:
    """`consultation` is whether the verb is open to a consultation credential."""
    if is_for_consultation(secret) and not consultation:
        raise Forbidden("a consultation credential may not do this")
    token = tokens.get(digest(secret))
    if token is None and service != "ledger" and not is_for_consultation(secret):
        # The gateway asks the ledger first, so this one is probably just new.
        raise Unavailable(f"the {service} has not heard of this token")
    if token is None or token.expires_at <= now:
        raise Unauthorized("the token is unknown, expired or revoked; `bidproof token` prints one")
    if bool(token.decision) != is_for_consultation(secret):
        raise Unauthorized("the token is not of the kind that it was issued as")
    return token
