"""How much more a submission's limits allow."""

import math

from bidproof_ledger.rows import Lane, Submission
from bidproof_ledger.rules.money import token_claims

# Until a round has ended, nothing is known of how many tokens one takes.
_FIRST_ROUNDS = 3
# Work may cost nothing, so a budget that is spent still lets in this many rounds of unknown price.
_FREE_ROUNDS = 100


def rounds_allowed(submission: Submission, lane: Lane) -> tuple[float, str]:
    """How many more rounds of a lane may start, and what will stop the one after."""
    if submission.paused:
        return 0, submission.paused
    limits = submission.limits
    allowed: list[tuple[float, str]] = [(math.inf, "")]
    if limits.budget is not None:
        left = _credits_left(submission, limits.budget)
        # With nothing known of prices, the auctioneer returns what it cannot afford.
        untried = max(0, left + _FREE_ROUNDS - lane.in_market)
        rounds = left // lane.round_credits if lane.round_credits else untried
        allowed.append((rounds, _over_budget(submission)))
    if limits.max_runs is not None:
        rounds = _runs_left(submission, limits.max_runs) // lane.round_runs
        allowed.append((rounds, _over_runs(submission)))
    if limits.max_tokens is not None:
        allowed.append((_rounds_by_tokens(submission, limits.max_tokens), _over_tokens(submission)))
    return min(allowed)


def obstacle(submission: Submission, credits: int, runs: int) -> str | None:
    """The limit, if any, that keeps a round under way from reserving this much more."""
    limits = submission.limits
    if limits.budget is not None and credits > _credits_left(submission, limits.budget):
        return _over_budget(submission)
    if limits.max_runs is not None and runs > _runs_left(submission, limits.max_runs):
        return _over_runs(submission)
    return _over_tokens(submission) if runs and is_out_of_tokens(submission) else None


def is_out_of_tokens(submission: Submission) -> bool:
    limit = submission.limits.max_tokens
    return limit is not None and token_claims.believed(submission) >= limit


def _credits_left(submission: Submission, budget: int) -> int:
    return max(0, budget - submission.spent - submission.reserved_credits)


def _runs_left(submission: Submission, max_runs: int) -> int:
    return max(0, max_runs - submission.runs - submission.reserved_runs)


def _rounds_by_tokens(submission: Submission, max_tokens: int) -> float:
    """Tokens are known only afterwards, so start half the rounds that would fit on average."""
    if is_out_of_tokens(submission):
        # A few more rounds, one at a time, give another owner the chance to report.
        is_early = submission.rounds_done < 2 * _FIRST_ROUNDS and not submission.rounds_open
        return int(is_early and token_claims.rest_on_one_owner(submission))
    if not submission.rounds_done:
        return max(0, _FIRST_ROUNDS - submission.rounds_open)
    if not (tokens := token_claims.believed(submission)):
        return math.inf
    fit = (max_tokens - tokens) * submission.rounds_done // tokens
    return max(0, (fit + 1) // 2 - submission.rounds_open)


def _over_budget(submission: Submission) -> str:
    return (
        f"the budget of {submission.limits.budget:,} credits covers no more "
        f"({submission.spent:,} spent); raise it to go on"
    )


def _over_runs(submission: Submission) -> str:
    return (
        f"max_runs of {submission.limits.max_runs:,} covers no more "
        f"({submission.runs:,} used); raise it to go on"
    )


def _over_tokens(submission: Submission) -> str:
    return (
        f"max_tokens of {submission.limits.max_tokens:,} covers no more "
        f"({token_claims.believed(submission):,} used); raise it to go on"
    )
