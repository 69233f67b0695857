"""The registry of principals. The other services keep copies."""

from pydantic import Field

from bidproof.errors import Conflict, NotFound
from bidproof.market.permissions import principal_jwt
from bidproof.protocol.base import Message
from bidproof.protocol.principals import Principal
from bidproof.protocol.replies import Done
from bidproof.protocol.requests import Enroll, Enrolled, Revoke
from bidproof.runtime.config import SERVICES
from bidproof.runtime.core.messages import Internal, Registered
from bidproof.runtime.core.step import Request, Step
from bidproof_ledger.rules import log
from bidproof_ledger.state import LedgerState


class Revoked(Message):
    principals: list[Principal] = Field(default_factory=list)
    tokens: dict[str, float] = Field(default_factory=dict)


class RevokedKeys(Internal, frozen=True):
    """What nats-server lists as revoked, and the registry does not."""

    keys: set[str]


def on_enroll(state: LedgerState, step: Step, request: Request[Enroll]) -> Enrolled:
    principal = Principal(**vars(request.body))
    for known in state.principals.values():
        same_name, same_key = known.name == principal.name, known.public_key == principal.public_key
        if same_key and not same_name:
            raise Conflict(f"this key belongs to {known.name}; each principal needs its own")
        if same_name and known.revoked:
            raise Conflict(
                f"{known.name} was revoked, and a name is never used again", reason="revoked"
            )
        if same_name and not same_key:
            raise Conflict(
                f"{known.name} is enrolled with another key. To update it, give the file that "
                "holds its credentials; otherwise choose a new name",
                reason="id_taken",
                about=known.name,
            )
        if same_name and known.role != principal.role:
            raise Conflict(f"{known.name} has the role {known.role}, which cannot change")
    if state.principals.get(principal.name) != principal:
        _register(state, step, principal)
    return Enrolled(jwt=principal_jwt(state.account, principal))


def on_revoke(state: LedgerState, step: Step, request: Request[Revoke]) -> Done:
    name = request.body.name
    if not (known := state.principals.get(name)):
        raise NotFound(f"nobody called {name} is enrolled", reason="unknown_principal", about=name)
    if name == request.sender.name:
        raise Conflict("an admin cannot revoke itself; enrol another admin to do it")
    if not known.revoked:
        _register(state, step, known.model_copy(update={"revoked": True}))
    return Done()


def on_revoked_keys(state: LedgerState, step: Step, revoked: RevokedKeys) -> None:
    listed = [known for known in state.principals.values() if known.public_key in revoked.keys]
    revoke_again(state, step, listed)


def revoke_again(state: LedgerState, step: Step, principals: list[Principal]) -> None:
    """After a restore, which may have lost the revocation, or the enrolment too."""
    for principal in principals:
        if not ((known := state.principals.get(principal.name)) and known.revoked):
            _register(state, step, (known or principal).model_copy(update={"revoked": True}))


def enroll_first_admin(state: LedgerState, step: Step) -> None:
    if not state.principals:
        _register(state, step, state.first_admin)


def tell_all(step: Step, message: Internal) -> None:
    for service in SERVICES:
        if service != "ledger":
            step.send(service, message)


def _register(state: LedgerState, step: Step, principal: Principal) -> None:
    state.principals.put(principal)
    kind = "revocation" if principal.revoked else "enrolment"
    log.append(state, step, kind, principal=principal)
    tell_all(step, Registered(principal=principal))
    step.log("info", kind, principal=principal.name, role=principal.role)
