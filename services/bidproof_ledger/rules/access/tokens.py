"""Issues and revokes bearer tokens. The other services keep copies."""

from bidproof.errors import Conflict, Forbidden, NotFound, TooLarge, Unauthorized
from bidproof.protocol.replies import Done
from bidproof.protocol.tokens import DAY_SECONDS, IssueToken, RedeemToken, RevokeToken, Token
from bidproof.runtime.core.messages import TokenChanged
from bidproof.runtime.core.step import Request, Step
from bidproof.runtime.core.tokens import on_token
from bidproof_ledger.rules.access.registry import tell_all
from bidproof_ledger.state import LedgerState

_SESSION_SECONDS = DAY_SECONDS / 2
_MOST_PER_PRINCIPAL = 1000


def on_issue(state: LedgerState, step: Step, request: Request[IssueToken]) -> Done:
    wanted, sender = request.body, request.sender
    name = wanted.principal or sender.name
    if request.token or (name != sender.name and sender.role != "admin"):
        raise Forbidden("a token is issued over the bus, to oneself or by an admin")
    if name not in state.principals:
        raise NotFound(f"nobody called {name} is enrolled", reason="unknown_principal", about=name)
    expires_at = step.now + wanted.seconds
    _add(
        state,
        step,
        Token(digest=wanted.digest, principal=name, expires_at=expires_at, once=wanted.once),
    )
    return Done()


def on_redeem(state: LedgerState, step: Step, request: Request[RedeemToken]) -> Done:
    login = request.token
    if login is None or login.digest not in state.tokens:
        raise Unauthorized("this login link has been used; `bidproof console` prints a new one")
    expires_at = step.now + _SESSION_SECONDS
    _add(
        state,
        step,
        Token(digest=request.body.digest, principal=login.principal, expires_at=expires_at),
    )
    drop(state, step, login)
    return Done()


def on_revoke(state: LedgerState, step: Step, request: Request[RevokeToken]) -> Done:
    sender = request.sender
    found = [
        token
        for token in state.tokens.values()
        if token.digest.startswith(request.body.id)
        and (sender.role == "admin" or token.principal == sender.name)
    ]
    if not found:
        raise NotFound("there is no such token; it may have been revoked already")
    for token in found:
        state.revoked_tokens[token.digest] = token.expires_at
        drop(state, step, token)
    return Done()


def revoke_again(state: LedgerState, step: Step) -> None:
    """After a restore, which may have brought them back."""
    for digest in state.revoked_tokens.keys() & state.tokens.keys():
        drop(state, step, state.tokens[digest])


def drop(state: LedgerState, step: Step, token: Token) -> None:
    _change(state, step, TokenChanged(digest=token.digest))


def _add(state: LedgerState, step: Step, token: Token) -> None:
    if known := state.tokens.get(token.digest):
        if known.principal != token.principal:
            raise Conflict("that digest is taken")
        return
    live = [held for held in state.tokens.values() if held.expires_at > step.now]
    if sum(held.principal == token.principal for held in live) >= _MOST_PER_PRINCIPAL:
        raise TooLarge(f"the limit is {_MOST_PER_PRINCIPAL:,} tokens each; revoke some")
    for expired in [held for held in state.tokens.values() if held.expires_at <= step.now]:
        drop(state, step, expired)
    _change(state, step, TokenChanged(digest=token.digest, token=token))


def _change(state: LedgerState, step: Step, change: TokenChanged) -> None:
    on_token(state, step, change)
    tell_all(step, change)
