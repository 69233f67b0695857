"""How many of the model tokens that agents report are believed.

A report is the agent's own word, so a very large one counts only if most owners make such reports.
Otherwise one agent could stop any batch that has a `max_tokens`.
"""

from collections.abc import Mapping, Sequence

from bidproof_ledger.rows import Submission

_ORDINARY_PER_RUN = 100_000
_MOST_PER_RUN = 10_000_000


def note(submission: Submission, claims: Mapping[str, Sequence[int]]) -> None:
    for owner, reported in claims.items():
        large = [tokens for tokens in reported if tokens > _ORDINARY_PER_RUN]
        runs, tokens = submission.large_claims.get(owner, (0, 0))
        submission.large_claims[owner] = (runs + len(large), tokens + sum(large))
        submission.tokens += sum(reported) - sum(large)


def believed(submission: Submission) -> int:
    """A run whose report is doubted counts as an ordinary one."""
    doubted_runs, doubted_tokens = doubted(submission)
    large = sum(tokens for _, tokens in submission.large_claims.values())
    ordinary = submission.tokens // max(submission.runs - doubted_runs, 1)
    return submission.tokens + large - doubted_tokens + doubted_runs * ordinary


def doubted(submission: Submission) -> tuple[int, int]:
    """The runs whose reports are not believed, and the tokens that they claim."""
    claims = submission.large_claims.values()
    large = [(runs, tokens) for runs, tokens in claims if runs]
    if 2 * len(large) > len(claims):
        large = [(runs, tokens) for runs, tokens in large if tokens > runs * _MOST_PER_RUN]
    return sum(runs for runs, _ in large), sum(tokens for _, tokens in large)


def rest_on_one_owner(submission: Submission) -> bool:
    """Whether there are large reports, and no other owner's to hold them against."""
    return [runs > 0 for runs, _ in submission.large_claims.values()] == [True]
