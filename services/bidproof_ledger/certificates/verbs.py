"""The verbs of certification."""

from bidproof.certificates import requests
from bidproof.runtime.core.step import REQUESTERS, Command
from bidproof.runtime.definition import SharedQuery
from bidproof_ledger.certificates import attempts, queries, results, scrutiny
from bidproof_ledger.state import LedgerState

COMMANDS: dict[str, Command[LedgerState]] = {
    "aim": Command(requests.Aim, attempts.on_aim, REQUESTERS),
    "freeze": Command(requests.Freeze, attempts.on_freeze, REQUESTERS),
    "open_attempt": Command(
        requests.OpenAttempt, attempts.on_open, REQUESTERS, prepare=scrutiny.examine_rows
    ),
    "conclude_attempt": Command(
        requests.Conclude, attempts.on_conclude, REQUESTERS, prepare=scrutiny.work_out_conclusion
    ),
    "close_attempts": Command(requests.CloseAttempts, attempts.on_close, REQUESTERS),
    "review_rows": Command(requests.ReviewRows, results.on_review, REQUESTERS),
    "let_stand": Command(requests.LetStand, results.on_let_stand, REQUESTERS),
}

QUERIES: dict[str, SharedQuery] = {
    "certification": SharedQuery(requests.AskCertification, queries.certification, REQUESTERS),
    "rows_digest": SharedQuery(requests.AskCertification, queries.rows_digest, REQUESTERS),
    "frozen": SharedQuery(requests.AskFrozen, queries.frozen, REQUESTERS),
    "row_reviews": SharedQuery(requests.AskReviews, queries.reviews, REQUESTERS),
    "attempt_proofs": SharedQuery(requests.AskCertification, queries.proofs, REQUESTERS),
}
