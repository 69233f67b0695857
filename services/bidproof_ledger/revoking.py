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

_LOOK_SECONDS = 0.2
_ANSWER_SECONDS = 3

log = structlog.get_logger()


class _Updated(Message):
    data: dict[str, object]  # a refusal has `error` in its place


async def keep_server_informed(reader: Reader[Book], _report: object) -> None:
    """The list is sent again after each reconnect, since a server may come back without it."""
    told: set[str] = set()
    reader.bus.on_reconnect.append(told.clear)
    while True:
        revoked = {known.public_key for known in reader.state.principals.values() if known.revoked}
        if revoked != told:
            try:
                await _send(reader.config, reader.state.deployment, revoked)
                told |= revoked
            except BidproofError as error:
                log.warning("revocations_not_sent", error=str(error))
                await asyncio.sleep(_ANSWER_SECONDS)
        await asyncio.sleep(_LOOK_SECONDS)


async def _send(config: Config, account: str, revoked: set[str]) -> None:
    operator = Key(config.folder.operator_seed.read_text().strip())
    jwt = account_jwt(operator, account, "market", jetstream=True, revoked=revoked)
    system = Bus(config.nats_url, Credentials.read(config.folder.system_creds))
    try:
        await system.open(patience=_ANSWER_SECONDS)
        await system.ask("$SYS.REQ.CLAIMS.UPDATE", jwt.encode(), _Updated, _ANSWER_SECONDS)
    finally:
        await system.close()
