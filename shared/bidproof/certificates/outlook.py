"""How many reviews an attempt will likely still take, while its sample is being reviewed."""

from collections.abc import Sequence

from bidproof.certificates import rule
from bidproof.certificates.progress import Progress
from bidproof.certificates.records import Attempt, Frozen


def reviews_left(attempt: Attempt, rows: Sequence[Frozen], progress: Progress) -> int:
    """The forecast gives way to what the sample shows, as more of that is reviewed."""
    unseen = len(progress.to_review)
    if not progress.is_sampling or attempt.goal.accuracy is None:
        return unseen
    seen = 1 - unseen / attempt.sample
    allowed = rule.allowed_errors(attempt.rows, attempt.goal.accuracy)
    tolerated = rule.tolerated_errors(attempt.frozen, allowed, attempt.sample, attempt.risk)
    errors = (place for place, row in enumerate(rows) if row.id in progress.errors)
    tolerated_so_far = round(tolerated * seen) if tolerated >= 0 else tolerated
    standing = rule.standing_rows(attempt.frozen, allowed, tolerated_so_far, errors)
    shown = (attempt.frozen - standing) * (1 - attempt.sample / attempt.frozen)
    forecast = max(attempt.likely_reviews - attempt.sample, 0)
    return unseen + round(seen * shown + (1 - seen) * forecast)
