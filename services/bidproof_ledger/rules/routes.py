"""Which rule each command and message sets off, and what runs after every batch."""

from bidproof.market import approval_messages, dispute_messages, messages
from bidproof.protocol import requests
from bidproof.protocol.admin import Prune
from bidproof.protocol.batch_rows import Supersede
from bidproof.protocol.submissions import Steer
from bidproof.protocol.tokens import IssueToken, RedeemToken, RevokeToken
from bidproof.runtime.core.step import ADMINS, EVERYONE, REQUESTERS, Command, Rules, Step
from bidproof_ledger.campaigns.rules import evidence
from bidproof_ledger.rules import events, log, notices
from bidproof_ledger.rules.access import registry, tokens
from bidproof_ledger.rules.money import costs, payments, reservations
from bidproof_ledger.rules.review import decisions, rechecks
from bidproof_ledger.rules.tasks import (
    admission,
    approvals,
    children,
    deadlines,
    dependencies,
    outcomes,
    prune,
    replacements,
    rounds,
    steer,
    submit,
)
from bidproof_ledger.state import LedgerState


def _on_resume(state: LedgerState, step: Step) -> None:
    log.begin_anew_if_restored(state, step)
    registry.enroll_first_admin(state, step)
    registry.revoke_again(state, step, state.revoked_before)
    tokens.revoke_again(state, step)
    reservations.forget_prices(state, state.lanes.values())


def _after_batch(state: LedgerState, step: Step) -> None:
    deadlines.fail_overdue(state, step)
    evidence.expire(state, step)
    steer.continue_sweep(state, step)
    rechecks.open_audits(state, step)
    rechecks.tell_of_corrections(state, step)
    dependencies.tell_dependants(state, step)
    children.tend(state, step)
    decisions.carry_out_deferred(state, step)
    reservations.grant_wanted(state, step)
    admission.admit_from_backlog(state, step)
    payments.measure(state, step)
    state.put_changed_shares()
    events.store_and_publish(state, step)


RULES: Rules[LedgerState] = Rules(
    commands={
        "submit": Command(requests.Submit, submit.on_submit, REQUESTERS),
        "cancel": Command(requests.OneTask, outcomes.on_cancel, REQUESTERS),
        "supersede": Command(Supersede, replacements.on_supersede, REQUESTERS),
        "retry": Command(requests.Retry, steer.on_retry, REQUESTERS),
        "steer": Command(Steer, steer.on_steer, REQUESTERS),
        "notices": Command(requests.FetchNotices, notices.on_fetch, EVERYONE),
        "issue_token": Command(IssueToken, tokens.on_issue, EVERYONE),
        "redeem_token": Command(RedeemToken, tokens.on_redeem, EVERYONE),
        "revoke_token": Command(RevokeToken, tokens.on_revoke, EVERYONE),
        "revoke": Command(requests.Revoke, registry.on_revoke, ADMINS),
        "prune": Command(Prune, prune.on_prune, ADMINS),
        "enroll": Command(requests.Enroll, registry.on_enroll, ADMINS),
    },
    messages={
        messages.Awarded: rounds.on_awarded,
        messages.Delivered: rounds.on_delivered,
        messages.Abandoned: rounds.on_abandoned,
        messages.Outcome: rounds.on_outcome,
        approval_messages.ApprovalDecided: approvals.on_decided,
        dispute_messages.Consulted: decisions.on_shown,
        messages.Shown: decisions.on_shown,
        dispute_messages.Decided: decisions.on_decided,
        dispute_messages.DecisionMade: decisions.on_decision_made,
        registry.RevokedKeys: registry.on_revoked_keys,
        messages.Caught: rechecks.on_caught,
        messages.Returned: rounds.on_returned,
        messages.Unwinnable: rounds.on_unwinnable,
        messages.PricesChanged: reservations.on_prices_changed,
        messages.NeedsMore: reservations.on_needs_more,
        messages.WantsSpare: reservations.on_wants_spare,
        messages.Used: costs.on_used,
    },
    on_resume=_on_resume,
    after_batch=_after_batch,
)
