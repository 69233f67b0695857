"""Keeps revocations outside the database too, so that restoring a backup undoes none."""

import asyncio
import base64
import json
import os
import time
from collections.abc import Callable

import nats.errors
import structlog

from bidproof.errors import BidproofError, Invalid, SetupError
from bidproof.market.permissions import account_jwt
from bidproof.protocol.base import Message
from bidproof.protocol.credentials import Credentials
from bidproof.protocol.keys import Key
from bidproof.runtime.config import ServiceFolder
from bidproof.runtime.core.messages import Internal
from bidproof.runtime.definition import Reader
from bidproof.transport.bus import Bus
from bidproof_ledger.rules.access.registry import Revoked, RevokedKeys
from bidproof_ledger.state import LedgerState

_ANSWER_SECONDS = 3

log = structlog.get_logger()


class _Updated(Message):
    data: dict[str, object]  # a refusal has `error` in its place


def recall(folder: ServiceFolder) -> Revoked:
    if not folder.revoked.exists():
        return Revoked()
    try:
        return Revoked.from_json(folder.revoked.read_bytes())
    except Invalid as error:
        raise SetupError(f"{folder.revoked} cannot be used: {error}") from None


async def keep(reader: Reader[LedgerState], report: Callable[[Internal], None]) -> None:
    """In the ledger's folder, and at nats-server, which then cuts their holders off."""
    changed = asyncio.Event()
    async with asyncio.TaskGroup() as group:
        group.create_task(_keep_server_informed(reader, report, changed))
        written = recall(reader.config.folder)
        while True:
            reader.registry_changed.clear()
            if (revoked := _revoked(reader.state)) != written:
                _write(reader.config.folder, written := revoked)
            changed.set()
            await reader.registry_changed.wait()


def _revoked(state: LedgerState) -> Revoked:
    return Revoked(
        principals=[known for known in state.principals.values() if known.revoked],
        tokens={digest: end for digest, end in state.revoked_tokens.items() if end > time.time()},
    )


def _write(folder: ServiceFolder, revoked: Revoked) -> None:
    draft = folder.revoked.with_suffix(".draft")
    with draft.open("wb") as file:
        file.write(revoked.to_json())
        file.flush()
        os.fsync(file.fileno())
    draft.replace(folder.revoked)


async def _keep_server_informed(
    reader: Reader[LedgerState], report: Callable[[Internal], None], changed: asyncio.Event
) -> None:
    """The lists are joined again after each reconnect, since a server may come back without."""
    told: set[str] | None = None

    def on_reconnect() -> None:
        nonlocal told
        told = None
        changed.set()

    reader.bus.on_reconnect.append(on_reconnect)
    # nats-py can swallow a cancel, and a task group sends only one.
    task = asyncio.current_task()
    assert task
    while not task.cancelling():
        changed.clear()
        revoked = {known.public_key for known in reader.state.principals.values() if known.revoked}
        if revoked != told:
            try:
                told = revoked  # first, so that a reconnect meanwhile has it sent again
                if forgotten := await _join_lists(reader, revoked):
                    report(RevokedKeys(keys=forgotten))
            except (BidproofError, nats.errors.Error) as error:
                told = None
                log.warning("revocations_not_sent", error=str(error))
                await asyncio.sleep(_ANSWER_SECONDS)
                continue
        if not task.cancelling():
            await changed.wait()


async def _join_lists(reader: Reader[LedgerState], revoked: set[str]) -> set[str]:
    """Add these keys to the server's list, and return those that only the server had."""
    folder, account = reader.config.folder, reader.state.deployment
    system = Bus(reader.config.nats_url, Credentials.read(folder.system_creds))
    try:
        await system.open(patience=_ANSWER_SECONDS)
        listed = await _listed_by(system, account)
        if revoked:
            operator = Key(folder.operator_seed.read_text().strip())
            jwt = account_jwt(operator, account, "market", revoked=revoked | listed)
            await system.ask("$SYS.REQ.CLAIMS.UPDATE", jwt.encode(), _Updated, _ANSWER_SECONDS)
    finally:
        await system.close()
    return listed - revoked


async def _listed_by(system: Bus, account: str) -> set[str]:
    lookup = f"$SYS.REQ.ACCOUNT.{account}.CLAIMS.LOOKUP"
    jwt = (await system.nats.request(lookup, timeout=_ANSWER_SECONDS)).data
    claims = json.loads(base64.urlsafe_b64decode(jwt.split(b".")[1] + b"=="))
    return set(claims["nats"].get("revocations", ()))
