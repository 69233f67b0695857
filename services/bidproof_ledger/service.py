"""The ledger, as the runtime runs it."""

from dataclasses import replace

from bidproof.identity import Key
from bidproof.principals import Principal
from bidproof.runtime.config import Config
from bidproof.runtime.definition import Service
from bidproof.runtime.disputes import WhoWorkedOn
from bidproof.runtime.internal import WhichWereUploaded
from bidproof_ledger import revocations, witness
from bidproof_ledger.campaigns.reading import QUERIES as CAMPAIGN_QUERIES
from bidproof_ledger.campaigns.rules.verbs import COMMANDS as CAMPAIGN_COMMANDS
from bidproof_ledger.reading import QUERIES
from bidproof_ledger.reading.files import which_were_uploaded
from bidproof_ledger.reading.lookup import who_worked_on
from bidproof_ledger.rules import RULES
from bidproof_ledger.rules.book import Book
from bidproof_ledger.store import prefetch


def _open_book(config: Config, deployment: str) -> Book:
    account = Key(config.folder.account_seed.read_text().strip())
    log_key = Key(config.folder.log_seed.read_text().strip())
    first_admin = Principal.from_json(config.folder.first_admin.read_bytes())
    book = Book(config.tuning, deployment, account, log_key, first_admin)
    revoked = revocations.recall(config.folder)
    book.revoked_before, book.revoked_tokens = revoked.principals, dict(revoked.tokens)
    witness.recall(config.folder, book)
    return book


SERVICE = Service(
    name="ledger",
    peers=("auctioneer", "verifier", "decisions"),
    new_state=_open_book,
    rules=replace(RULES, commands={**RULES.commands, **CAMPAIGN_COMMANDS}),
    queries=QUERIES | CAMPAIGN_QUERIES,
    lookups={WhoWorkedOn: who_worked_on, WhichWereUploaded: which_were_uploaded},
    background=revocations.keep,
    prefetch=prefetch,
)
