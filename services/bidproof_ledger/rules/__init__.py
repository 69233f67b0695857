"""The ledger's rules, by what sets each off."""

from bidproof import requests
from bidproof.runtime import internal
from bidproof.runtime.rules import ADMINS, EVERYONE, REQUESTERS, Command, Rules, Step
from bidproof.submissions import Steer
from bidproof_ledger.campaigns.rules import evidence
from bidproof_ledger.rules import (
    audits,
    dependencies,
    endings,
    lanes,
    notices,
    registry,
    reserving,
    rounds,
    steering,
    submitting,
)
from bidproof_ledger.rules.book import Book


def _after_batch(book: Book, step: Step) -> None:
    endings.fail_overdue(book, step)
    evidence.expire(book, step)
    steering.continue_sweep(book, step)
    audits.open_audits(book, step)
    audits.tell_of_corrections(book, step)
    dependencies.tell_dependants(book, step)
    reserving.grant_wanted(book, step)
    lanes.admit_from_backlog(book, step)


RULES: Rules[Book] = Rules(
    commands={
        "submit": Command(requests.Submit, submitting.on_submit, REQUESTERS),
        "cancel": Command(requests.OneTask, endings.on_cancel, REQUESTERS),
        "retry": Command(requests.Retry, steering.on_retry, REQUESTERS),
        "steer": Command(Steer, steering.on_steer, REQUESTERS),
        "notices": Command(requests.FetchNotices, notices.on_fetch, EVERYONE),
        "enroll": Command(requests.Enroll, registry.on_enroll, ADMINS),
    },
    messages={
        internal.Awarded: rounds.on_awarded,
        internal.Delivered: rounds.on_delivered,
        internal.Abandoned: rounds.on_abandoned,
        internal.Outcome: rounds.on_outcome,
        internal.Caught: audits.on_caught,
        internal.Returned: rounds.on_returned,
        internal.NeedsMore: reserving.on_needs_more,
        internal.Used: reserving.on_used,
    },
    on_resume=registry.enroll_first_admin,
    after_batch=_after_batch,
)
