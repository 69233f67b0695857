"""The small market whose database is kept as a fixture."""

import hashlib
from contextlib import asynccontextmanager

import nkeys

from bidproof import Agent
from bidproof.market import permissions
from bidproof.protocol.credentials import Credentials, write_secret
from bidproof.protocol.keys import Key
from bidproof.protocol.principals import Principal
from bidproof.runtime.config import ServiceFolder
from bidproof_deploy import deployment
from bidproof_testing.databases import execute
from bidproof_testing.market import Market

ATTACHMENT = "to be or not\n"

counter = Agent()


@counter.handler("word_count")
def word_count(job):
    return {"words": len(job.input["text"].split()) + sum(n.output["words"] for n in job.needs)}


def _throwaway_key(purpose, kind=nkeys.PREFIX_BYTE_USER):
    """Anyone can derive these keys, so they guard nothing. Every recorded dump depends on them."""
    seed = hashlib.sha256(f"bidproof's public test fixtures: {purpose}".encode()).digest()
    return Key(nkeys.encode_seed(seed, kind).decode())


@asynccontextmanager
async def sample_market(folder, postgres, dump=None, **settings):
    """A market with the fixtures' keys, on an empty database or on a restored one."""

    class SampleMarket(Market):
        _starts_migrated = False

        async def _lay_out(self):
            account = _throwaway_key("account", nkeys.PREFIX_BYTE_ACCOUNT)
            deployment.init(self.home, port=self.nats.port, account=account)
            key, ledger = _throwaway_key("admin"), ServiceFolder(self.home.of_service("ledger"))
            admin = Principal(name="admin", role="admin", owner="admin", public_key=key.public)
            Credentials(permissions.principal_jwt(account, admin), key).write(self.home.admin_creds)
            write_secret(ledger.first_admin, admin.to_json().decode())
            write_secret(ledger.log_seed, _throwaway_key("log").seed)
            if dump:
                await execute(self.database_url, dump)

    async with SampleMarket.open(folder, postgres, settings) as market:
        yield market
