"""The ledger's rules, by what sets each off."""

from bidproof import requests
from bidproof.operations import Prune
from bidproof.runtime import disputes, internal
from bidproof.runtime.rules import ADMINS, EVERYONE, REQUESTERS, Command, Rules, Step
from bidproof.submissions import Steer
from bidproof.tokens import IssueToken, RedeemToken, RevokeToken
from bidproof_ledger.campaigns.rules import evidence
from bidproof_ledger.rules import (
    audits,
    deciding,
    dependencies,
    endings,
    lanes,
    log,
    notices,
    pruning,
    registry,
    reserving,
    rounds,
    steering,
    submitting,
    tokens,
)
from bidproof_ledger.rules.book import Book


def _on_resume(book: Book, step: Step) -> None:
    log.begin_anew_if_restored(book, step)
    registry.enroll_first_admin(book, step)
    registry.revoke_again(book, step, book.revoked_before)
    tokens.revoke_again(book, step)
    reserving.forget_prices(book, book.lanes.values())


def _after_batch(book: Book, step: Step) -> None:
    endings.fail_overdue(book, step)
    evidence.expire(book, step)
    steering.continue_sweep(book, step)
    audits.open_audits(book, step)
    audits.tell_of_corrections(book, step)
    dependencies.tell_dependants(book, step)
    deciding.carry_out_deferred(book, step)
    reserving.grant_wanted(book, step)
    lanes.admit_from_backlog(book, step)


RULES: Rules[Book] = Rules(
    commands={
        "submit": Command(requests.Submit, submitting.on_submit, REQUESTERS),
        "cancel": Command(requests.OneTask, endings.on_cancel, REQUESTERS),
        "retry": Command(requests.Retry, steering.on_retry, REQUESTERS),
        "steer": Command(Steer, steering.on_steer, REQUESTERS),
        "notices": Command(requests.FetchNotices, notices.on_fetch, EVERYONE),
        "issue_token": Command(IssueToken, tokens.on_issue, EVERYONE),
        "redeem_token": Command(RedeemToken, tokens.on_redeem, EVERYONE),
        "revoke_token": Command(RevokeToken, tokens.on_revoke, EVERYONE),
        "revoke": Command(requests.Revoke, registry.on_revoke, ADMINS),
        "prune": Command(Prune, pruning.on_prune, ADMINS),
        "enroll": Command(requests.Enroll, registry.on_enroll, ADMINS),
    },
    messages={
        internal.Awarded: rounds.on_awarded,
        internal.Delivered: rounds.on_delivered,
        internal.Abandoned: rounds.on_abandoned,
        internal.Outcome: rounds.on_outcome,
        disputes.Consulted: deciding.on_shown,
        internal.Shown: deciding.on_shown,
        disputes.Decided: deciding.on_decided,
        disputes.DecisionMade: deciding.on_decision_made,
        registry.RevokedKeys: registry.on_revoked_keys,
        internal.Caught: audits.on_caught,
        internal.Returned: rounds.on_returned,
        internal.Unwinnable: rounds.on_unwinnable,
        internal.PricesChanged: reserving.on_prices_changed,
        internal.NeedsMore: reserving.on_needs_more,
        internal.WantsSpare: reserving.on_wants_spare,
        internal.Used: reserving.on_used,
    },
    on_resume=_on_resume,
    after_batch=_after_batch,
)
