"""Keeps nats-server's list of revoked keys in step with the registry, so it cuts them off."""

import asyncio

import structlog

from bidproof.authority import account_jwt
from bidproof.bus import Bus
from bidproof.errors import BidproofError
from bidproof.identity import Credentials, Key
from bidproof.models import Message
from bidproof.runtime.config import Config
from bidproof.runtime.definition import Reader
from bidproof_ledger.rules.book import Book

_ANSWER_SECONDS = 3

log = structlog.get_logger()


class _Updated(Message):
    data: dict[str, object]  # a refusal has `error` in its place


async def keep_server_informed(reader: Reader[Book], _report: object) -> None:
    """The list is sent again after each reconnect, since a server may come back without it."""
    told: set[str] = set()
    reader.bus.on_reconnect += [told.clear, reader.registry_changed.set]
    while True:
        reader.registry_changed.clear()
        revoked = {known.public_key for known in reader.state.principals.values() if known.revoked}
        if revoked != told:
            try:
                told |= revoked  # first, so that a reconnect meanwhile has it sent again
                await _send(reader.config, reader.state.deployment, revoked)
            except BidproofError as error:
                told.clear()
                log.warning("revocations_not_sent", error=str(error))
                await asyncio.sleep(_ANSWER_SECONDS)
                continue
        await reader.registry_changed.wait()


async def _send(config: Config, account: str, revoked: set[str]) -> None:
    operator = Key(config.folder.operator_seed.read_text().strip())
    jwt = account_jwt(operator, account, "market", jetstream=True, revoked=revoked)
    system = Bus(config.nats_url, Credentials.read(config.folder.system_creds))
    try:
        await system.open(patience=_ANSWER_SECONDS)
        await system.ask("$SYS.REQ.CLAIMS.UPDATE", jwt.encode(), _Updated, _ANSWER_SECONDS)
    finally:
        await system.close()
