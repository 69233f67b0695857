"""Whose batch a request means. An admin may act for any requester, as in a decision."""

from typing import Any

from bidproof.certificates.records import Certification
from bidproof.certificates.requests import AskCertification
from bidproof.errors import Conflict, NotFound
from bidproof.protocol.principals import Principal
from bidproof.runtime.core.step import Request
from bidproof_ledger.rows.submissions import Submission, submission_key
from bidproof_ledger.state import LedgerState, meanings


def batches_meant(sender: Principal, asked: AskCertification) -> list[tuple[str, str]]:
    """Requester and name, likeliest first."""
    if asked.requester is None:
        return meanings(sender, asked.submission)
    is_allowed = sender.role == "admin" or asked.requester == sender.name
    return [(asked.requester, asked.submission)] * is_allowed


def submission_of(state: LedgerState, request: Request[Any]) -> Submission:
    for meaning in batches_meant(request.sender, request.body):
        if submission := state.submissions.get(submission_key(*meaning)):
            return submission
    raise NotFound(f"there is no submission {request.body.submission!r}")


def aimed(state: LedgerState, request: Request[Any]) -> tuple[Submission, Certification]:
    submission = submission_of(state, request)
    if submission.certification is None:
        raise Conflict(f"{submission.name!r} has no accuracy to certify", reason="wrong_status")
    return submission, submission.certification
