"""How much more a submission's limits allow."""

import math

from bidproof.common.text import counted
from bidproof.protocol.money import BILLION, billionths, spelled
from bidproof_ledger.rows import Lane
from bidproof_ledger.rows.submissions import Submission
from bidproof_ledger.rules.money import claims

# Until a round has ended, nothing is known of how many tokens one takes, or how much money.
_FIRST_ROUNDS = 3
# Work may cost nothing, so a budget that is spent still lets in this many rounds of unknown price.
_FREE_ROUNDS = 100
_NO_BUDGET = 2**62


def rounds_allowed(submission: Submission, lane: Lane) -> tuple[float, str]:
    """How many more rounds of a lane may start, and what will stop the one after."""
    if submission.paused:
        return 0, submission.paused
    limits = submission.limits
    allowed: list[tuple[float, str]] = [(math.inf, "")]
    if limits.budget is not None:
        # Nobody is paid for a failed task, so what is spent would not bound such work.
        excess_waste = max(0, submission.wasted - submission.spent)
        left = max(0, credits_left(submission) - excess_waste)
        # With nothing known of prices, the auctioneer returns what it cannot afford.
        untried = max(0, left + _FREE_ROUNDS - lane.in_market)
        rounds = left // lane.round_credits if lane.round_credits else untried
        allowed.append((rounds, _reserving(submission) or _over_budget(submission)))
    if limits.max_runs is not None:
        rounds = _runs_left(submission, limits.max_runs) // lane.round_runs
        allowed.append((rounds, _reserving_runs(submission) or _over_runs(submission)))
    if limits.max_tokens is not None:
        by_tokens = _rounds_within(submission, claims.tokens(submission), limits.max_tokens)
        allowed.append((by_tokens, _pacing(submission, "max_tokens") or _over_tokens(submission)))
    if limits.max_spend is not None:
        most, unpriced = billionths(limits.max_spend), submission.unpriced_runs
        by_spend = _rounds_within(submission, claims.spend(submission), most, unpriced)
        allowed.append((by_spend, _pacing(submission, "max_spend") or _over_spend(submission)))
    return min(allowed)


def obstacle(submission: Submission, credits: int, runs: int) -> str | None:
    """The limit, if any, that keeps a round under way from reserving this much more."""
    limits = submission.limits
    if credits > credits_left(submission):
        return _over_budget(submission)
    if limits.max_runs is not None and runs > _runs_left(submission, limits.max_runs):
        return _over_runs(submission)
    return used_up(submission) if runs else None


def used_up(submission: Submission) -> str | None:
    """The limit on tokens or on money, if one has been reached."""
    max_tokens, max_spend = submission.limits.max_tokens, submission.limits.max_spend
    if max_tokens is not None and claims.tokens(submission).believed >= max_tokens:
        return _over_tokens(submission)
    if max_spend is not None and claims.spend(submission).believed >= billionths(max_spend):
        return _over_spend(submission)
    return None


def credits_left(submission: Submission) -> int:
    budget = _NO_BUDGET if submission.limits.budget is None else submission.limits.budget
    return max(0, budget - submission.spent - submission.reserved_credits)


def _runs_left(submission: Submission, max_runs: int) -> int:
    return max(0, max_runs - submission.runs - submission.reserved_runs)


def _rounds_within(
    submission: Submission, reported: claims.Claims, most: int, unknown_runs: int = 0
) -> float:
    """Use is known only afterwards, so start half the rounds that would fit on average."""
    if (used := reported.believed) >= most:
        # A few more rounds, one at a time, give another owner the chance to report.
        is_early = submission.rounds_done < 2 * _FIRST_ROUNDS and not submission.rounds_open
        return int(is_early and reported.rest_on_one_owner)
    # Reused answers, and runs of unknown cost, would make a round look cheaper than it is.
    telling = max(0, submission.runs - unknown_runs)
    if not (submission.rounds_done and telling) or (unknown_runs and not reported.large):
        return max(0, _FIRST_ROUNDS - submission.rounds_open)
    done = submission.rounds_done * telling / (submission.runs + submission.reused)
    if not used:
        # Runs that are under way have yet to report.
        has_heard = not submission.reused or submission.reported_runs
        return math.inf if has_heard else max(0, _FIRST_ROUNDS - submission.rounds_open)
    fit = int((most - used) * max(done, 1) // used)
    return max(0, (fit + 1) // 2 - submission.rounds_open)


def _pacing(submission: Submission, limit: str) -> str | None:
    if submission.rounds_open and not used_up(submission):
        return f"{limit} lets more start once the rounds under way have reported what they used"
    return None


def _reserving(submission: Submission) -> str | None:
    """What is reserved may come back, so the budget has not stopped anything yet."""
    if not (submission.rounds_open and submission.reserved_credits > submission.dispute_credits):
        return None
    return (
        f"the next tasks wait for the rounds under way: {submission.spent:,} spent and "
        f"{submission.reserved_credits:,} reserved, of a budget of {submission.limits.budget:,}"
    )


def _reserving_runs(submission: Submission) -> str | None:
    if not (submission.rounds_open and submission.reserved_runs):
        return None
    return (
        f"the next tasks wait for the rounds under way: {submission.runs:,} used and "
        f"{submission.reserved_runs:,} reserved, of max_runs of {submission.limits.max_runs:,}"
    )


def _over_budget(submission: Submission) -> str:
    uses, ways_on = [f"{submission.spent:,} spent"], ["raise it"]
    if under_way := submission.reserved_credits - submission.dispute_credits:
        uses.append(f"{under_way:,} reserved for rounds under way")
    if credits := submission.dispute_credits:
        disputed = counted(submission.counts.get("disputed", 0), "disputed task")
        uses.append(f"{credits:,} reserved for {disputed}")
        ways_on.append("decide or cancel what is disputed")
    if submission.wasted > submission.spent:
        uses.append(f"{submission.wasted:,} asked for work on tasks that failed")
        ways_on.append("retry what failed")
    return (
        f"the budget of {submission.limits.budget:,} credits covers no more "
        f"({', '.join(uses)}); {', or '.join(ways_on)}{',' * (len(ways_on) > 1)} to go on"
    )


def _over_runs(submission: Submission) -> str:
    return (
        f"max_runs of {submission.limits.max_runs:,} covers no more "
        f"({submission.runs:,} used); raise it to go on"
    )


def _over_tokens(submission: Submission) -> str:
    return (
        f"max_tokens of {submission.limits.max_tokens:,} covers no more "
        f"({claims.tokens(submission).believed:,} used); raise it to go on"
    )


def _over_spend(submission: Submission) -> str:
    return (
        f"max_spend of {spelled(submission.limits.max_spend or 0)} covers no more "
        f"({spelled(claims.spend(submission).believed / BILLION)} used); raise it to go on"
    )
