"""What an attempt's draw and reviews come to. The engine and the offline check both ask here."""

from collections.abc import Sequence
from dataclasses import dataclass

from bidproof.certificates import rule
from bidproof.certificates.records import Attempt, Frozen, RowReview
from bidproof.proofs.merkle import leaf_hash


@dataclass(frozen=True)
class Progress:
    sample: list[Frozen]
    # Of the sample. A row counts if any review disagreed, so a second look takes no error back.
    errors: set[str]
    # By row, the result of its last review.
    reviewed: dict[str, str]
    # The sample's rows that lack a review or, once there are none, the rows that may not stand.
    to_review: list[Frozen]
    is_sampling: bool
    # How many of the safest rows need no review.
    standing: int = 0


def progress_of(entry: str, rows: Sequence[Frozen], reviews: Sequence[RowReview]) -> Progress:
    """`entry` is the attempt's, and `reviews` are all of the batch's."""
    attempt = Attempt.from_json(entry)
    since = reviews[attempt.reviews :]
    reviewed = {review.id: review.result_hash for review in since}
    places = rule.draw(leaf_hash(entry.encode()), attempt.frozen, attempt.sample)
    sample = [rows[place] for place in places]
    answers = {row.id: row.result_hash for row in sample}
    errors = {r.id for r in since if answers.get(r.id, r.result_hash) != r.result_hash}
    to_review = [row for row in sample if row.id not in reviewed]
    is_sampling, standing = bool(to_review), 0
    if not is_sampling and attempt.goal.accuracy is not None:
        allowed = rule.allowed_errors(attempt.rows, attempt.goal.accuracy)
        tolerated = rule.tolerated_errors(attempt.frozen, allowed, attempt.sample, attempt.risk)
        found = (place for place in places if rows[place].id in errors)
        standing = rule.standing_rows(attempt.frozen, allowed, tolerated, found)
        to_review = [row for row in rows[standing : attempt.frozen] if row.id not in reviewed]
    return Progress(sample, errors, reviewed, to_review, is_sampling, standing)
