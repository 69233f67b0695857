"""The registry of principals. The other services keep copies."""

from pydantic import Field

from bidproof.authority import principal_jwt
from bidproof.errors import Conflict, NotFound
from bidproof.models import Message
from bidproof.principals import Principal
from bidproof.replies import Done
from bidproof.requests import Enroll, Enrolled, Revoke
from bidproof.runtime.config import SERVICES
from bidproof.runtime.internal import Registered
from bidproof.runtime.rules import Request, Step
from bidproof_ledger.rules import log
from bidproof_ledger.rules.book import Book


class Revoked(Message):
    principals: list[Principal] = Field(default_factory=list)
    tokens: dict[str, float] = Field(default_factory=dict)


class RevokedKeys(Message):
    """What nats-server lists as revoked, and the registry does not."""

    keys: set[str]


def on_enroll(book: Book, step: Step, request: Request[Enroll]) -> Enrolled:
    principal = Principal(**vars(request.body))
    for known in book.principals.values():
        same_name, same_key = known.name == principal.name, known.public_key == principal.public_key
        if same_key and not same_name:
            raise Conflict(f"this key belongs to {known.name}; each principal needs its own")
        if same_name and known.revoked:
            raise Conflict(f"{known.name} was revoked, and a name is never used again")
        if same_name and not same_key:
            raise Conflict(
                f"{known.name} is enrolled with another key. To update it, give the file that "
                "holds its credentials; otherwise choose a new name"
            )
        if same_name and known.role != principal.role:
            raise Conflict(f"{known.name} has the role {known.role}, which cannot change")
    if book.principals.get(principal.name) != principal:
        _register(book, step, principal)
    return Enrolled(jwt=principal_jwt(book.account, principal))


def on_revoke(book: Book, step: Step, request: Request[Revoke]) -> Done:
    name = request.body.name
    if not (known := book.principals.get(name)):
        raise NotFound(f"nobody called {name} is enrolled")
    if name == request.sender.name:
        raise Conflict("an admin cannot revoke itself; enrol another admin to do it")
    if not known.revoked:
        _register(book, step, known.model_copy(update={"revoked": True}))
    return Done()


def on_revoked_keys(book: Book, step: Step, revoked: RevokedKeys) -> None:
    listed = [known for known in book.principals.values() if known.public_key in revoked.keys]
    revoke_again(book, step, listed)


def revoke_again(book: Book, step: Step, principals: list[Principal]) -> None:
    """After a restore, which may have lost the revocation, or the enrolment too."""
    for principal in principals:
        if not ((known := book.principals.get(principal.name)) and known.revoked):
            _register(book, step, (known or principal).model_copy(update={"revoked": True}))


def enroll_first_admin(book: Book, step: Step) -> None:
    if not book.principals:
        _register(book, step, book.first_admin)


def tell_all(step: Step, message: Message) -> None:
    for service in SERVICES:
        if service != "ledger":
            step.send(service, message)


def _register(book: Book, step: Step, principal: Principal) -> None:
    book.principals.put(principal)
    kind = "revocation" if principal.revoked else "enrolment"
    log.append(book, step, kind, principal=principal)
    tell_all(step, Registered(principal=principal))
    step.log("info", kind, principal=principal.name, role=principal.role)
