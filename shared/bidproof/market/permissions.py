"""The JWTs that tell nats-server who may publish and subscribe where."""

import base64
import hashlib
import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from bidproof.protocol import subjects
from bidproof.protocol.keys import Key
from bidproof.protocol.principals import Principal
from bidproof.protocol.tokens import GATEWAY

# A revocation covers the credentials that were issued up to its time.
_FOREVER = 2**40
_UNLIMITED = {"subs": -1, "data": -1, "payload": -1}


def service_name(service: str) -> str:
    """A service's name on the bus. No principal's name can start with an underscore."""
    return f"_{service}"


def principal_jwt(account: Key, principal: Principal) -> str:
    """Let a principal speak as itself and hear what is meant for it.

    Verbs are checked by the services, so a refusal is a reply rather than a silence,
    and a new verb needs no new credentials.
    """
    name = principal.name
    hears = [f"{subjects.inbox_of(name)}.>", subjects.told_to(name, ">")]
    if principal.role != "agent":
        hears.append(subjects.events_of("*" if principal.role == "admin" else name, ">"))
    permissions = {"pub": {"allow": [subjects.said_by(name, "*")]}, "sub": {"allow": hears}}
    return user_jwt(account, principal.public_key, name, {**permissions, "tags": [principal.role]})


def service_jwt(account: Key, public_key: str, service: str) -> str:
    """Let a service do anything but speak as a principal."""
    permissions = {"pub": {"deny": [subjects.said_by("*", ">")]}}
    return user_jwt(account, public_key, service_name(service), permissions)


def gateway_jwt(account: Key, public_key: str) -> str:
    """The gateway speaks only as itself, and has no rights but those of the tokens it forwards."""
    hears = [f"{subjects.inbox_of(GATEWAY)}.>", subjects.events_of("*", ">")]
    permissions = {"pub": {"allow": [subjects.said_by(GATEWAY, "*")]}, "sub": {"allow": hears}}
    return user_jwt(account, public_key, GATEWAY, {**permissions, "tags": ["gateway"]})


def user_jwt(account: Key, public_key: str, name: str, permissions: dict[str, Any]) -> str:
    return _jwt(account, public_key, name, {"type": "user", **_UNLIMITED, **permissions})


def account_jwt(operator: Key, public_key: str, name: str, *, revoked: Iterable[str] = ()) -> str:
    limits = {**_UNLIMITED, "imports": -1, "exports": -1, "wildcards": True, "conn": -1, "leaf": 0}
    claims = {"type": "account", "limits": limits, "revocations": dict.fromkeys(revoked, _FOREVER)}
    # At a start nats-server prefers the configured account to any that is not strictly newer.
    return _jwt(operator, public_key, name, claims, backdated=not claims["revocations"])


def operator_jwt(operator: Key, system_account: str) -> str:
    claims = {"type": "operator", "system_account": system_account}
    return _jwt(operator, operator.public, "bidproof", claims)


def _jwt(
    issuer: Key, subject: str, name: str, nats: dict[str, Any], *, backdated: bool = False
) -> str:
    claims = {
        "iat": 1 if backdated else int(datetime.now(UTC).timestamp()),
        "iss": issuer.public,
        "sub": subject,
        "name": name,
        "nats": {**nats, "version": 2},
    }
    claims["jti"] = hashlib.sha256(json.dumps(claims).encode()).hexdigest()
    header = {"typ": "JWT", "alg": "ed25519-nkey"}
    signed = b".".join(_base64url(json.dumps(part).encode()) for part in (header, claims))
    return (signed + b"." + _base64url(issuer.sign_raw(signed))).decode()


def _base64url(data: bytes) -> bytes:
    return base64.urlsafe_b64encode(data).rstrip(b"=")
