"""The ledger, as the runtime runs it."""

from dataclasses import replace

from bidproof.market.dispute_messages import WhoWorkedOn
from bidproof.market.messages import WhichWereUploaded
from bidproof.protocol.keys import Key
from bidproof.protocol.principals import Principal
from bidproof.runtime.config import Config
from bidproof.runtime.definition import Service
from bidproof_ledger import revocations
from bidproof_ledger.campaigns.queries import QUERIES as CAMPAIGN_QUERIES
from bidproof_ledger.campaigns.rules.verbs import COMMANDS as CAMPAIGN_COMMANDS
from bidproof_ledger.certificates import verbs as certificates
from bidproof_ledger.direct_routes import QUERIES
from bidproof_ledger.prefetch import prefetch
from bidproof_ledger.proofs import last_checkpoint
from bidproof_ledger.proofs.checkpoints import sign_head
from bidproof_ledger.queries.lookup import who_worked_on
from bidproof_ledger.queries.uploads import which_were_uploaded
from bidproof_ledger.queries.wait_reasons import which_are_stuck, why_they_wait
from bidproof_ledger.questions import SignHead, WhichAreStuck, WhyTheyWait
from bidproof_ledger.rules.routes import RULES
from bidproof_ledger.state import LedgerState


def _new_state(config: Config, deployment: str) -> LedgerState:
    account = Key(config.folder.account_seed.read_text().strip())
    log_key = Key(config.folder.log_seed.read_text().strip())
    first_admin = Principal.from_json(config.folder.first_admin.read_bytes())
    state = LedgerState(config.tuning, deployment, account, log_key, first_admin)
    revoked = revocations.recall(config.folder)
    state.revoked_before, state.revoked_tokens = revoked.principals, dict(revoked.tokens)
    last_checkpoint.recall(config.folder, state)
    return state


SERVICE = Service(
    name="ledger",
    peers=("auctioneer", "verifier", "decisions"),
    new_state=_new_state,
    rules=replace(RULES, commands={**RULES.commands, **CAMPAIGN_COMMANDS, **certificates.COMMANDS}),
    queries=QUERIES | CAMPAIGN_QUERIES | certificates.QUERIES,
    lookups={
        WhoWorkedOn: who_worked_on,
        WhichWereUploaded: which_were_uploaded,
        WhyTheyWait: why_they_wait,
        WhichAreStuck: which_are_stuck,
        SignHead: sign_head,
    },
    background=revocations.keep,
    prefetch=prefetch,
)
