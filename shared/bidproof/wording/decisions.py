"""Who last did what about a decision, and why a dispute has no leading answer."""

from bidproof.decisions.views import Decision
from bidproof.decisions.wording import of_entry

REJECTED_BY_ALL = "every reviewer rejected it"
WENT_SILENT = "The consultant went silent."


def latest_act(decision: Decision) -> str:
    """For someone who came second. It is empty if nobody has acted."""
    response, review = decision.response, decision.review
    if decision.status == "withdrawn":
        return "its task was cancelled, retried or settled in another way"
    if not response:
        return ""
    if review and decision.outcome:
        confirmed = "" if review.by == response.by else f", and {review.by} accepted that"
        return f"{response.by} {decision.outcome.text}{confirmed}"
    responded = f"{response.by} {of_entry('submission', response.model_dump(mode='json'))}"
    if review and review.verdict != "accept":
        return f"{responded}, and {review.by} sent that back"
    return responded
