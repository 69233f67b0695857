"""Issues and revokes bearer tokens. The other services keep copies."""

from bidproof.errors import Conflict, Forbidden, NotFound, TooLarge, Unauthorized
from bidproof.replies import Done
from bidproof.runtime.internal import TokenChanged
from bidproof.runtime.rules import Request, Step
from bidproof.runtime.tokens import on_token
from bidproof.tokens import DAY_SECONDS, IssueToken, RedeemToken, RevokeToken, Token
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.registry import tell_all

_SESSION_SECONDS = DAY_SECONDS / 2
_MOST_PER_PRINCIPAL = 1000


def on_issue(book: Book, step: Step, request: Request[IssueToken]) -> Done:
    wanted, sender = request.body, request.sender
    name = wanted.principal or sender.name
    if request.token or (name != sender.name and sender.role != "admin"):
        raise Forbidden("a token is issued over the bus, to oneself or by an admin")
    if name not in book.principals:
        raise NotFound(f"nobody called {name} is enrolled")
    expires_at = step.now + wanted.seconds
    _add(
        book,
        step,
        Token(digest=wanted.digest, principal=name, expires_at=expires_at, once=wanted.once),
    )
    return Done()


def on_redeem(book: Book, step: Step, request: Request[RedeemToken]) -> Done:
    login = request.token
    if login is None or login.digest not in book.tokens:
        raise Unauthorized("this login link has been used; `bidproof console` prints a new one")
    expires_at = step.now + _SESSION_SECONDS
    _add(
        book,
        step,
        Token(digest=request.body.digest, principal=login.principal, expires_at=expires_at),
    )
    drop(book, step, login)
    return Done()


def on_revoke(book: Book, step: Step, request: Request[RevokeToken]) -> Done:
    sender = request.sender
    found = [
        token
        for token in book.tokens.values()
        if token.digest.startswith(request.body.id)
        and (sender.role == "admin" or token.principal == sender.name)
    ]
    if not found:
        raise NotFound("there is no such token; it may have been revoked already")
    for token in found:
        book.revoked_tokens[token.digest] = token.expires_at
        drop(book, step, token)
    return Done()


def revoke_again(book: Book, step: Step) -> None:
    """After a restore, which may have brought them back."""
    for digest in book.revoked_tokens.keys() & book.tokens.keys():
        drop(book, step, book.tokens[digest])


def drop(book: Book, step: Step, token: Token) -> None:
    _change(book, step, TokenChanged(digest=token.digest))


def _add(book: Book, step: Step, token: Token) -> None:
    if known := book.tokens.get(token.digest):
        if known.principal != token.principal:
            raise Conflict("that digest is taken")
        return
    live = [held for held in book.tokens.values() if held.expires_at > step.now]
    if sum(held.principal == token.principal for held in live) >= _MOST_PER_PRINCIPAL:
        raise TooLarge(f"the limit is {_MOST_PER_PRINCIPAL:,} tokens each; revoke some")
    for expired in [held for held in book.tokens.values() if held.expires_at <= step.now]:
        drop(book, step, expired)
    _change(book, step, TokenChanged(digest=token.digest, token=token))


def _change(book: Book, step: Step, change: TokenChanged) -> None:
    on_token(book, step, change)
    tell_all(step, change)
