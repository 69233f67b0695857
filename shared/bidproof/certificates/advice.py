"""What to deliver, what to review first and how large a sample to draw.

Advice only saves reviews. Whatever it says, `rule` keeps the certificate valid.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bidproof.certificates import rule


@dataclass(frozen=True)
class Advice:
    best: list[str | None]  # for every row, a label that an agent gave it; None if none did
    order: list[int]  # the rows that have answers and no truth, safest first
    review_first: list[int]  # to review before freezing; empty means freeze now
    sample: int  # how many rows of `order` to draw if it is frozen now
    likely_reviews: int  # all reviews still to come, `review_first` included


def advise(
    rows: Sequence[Mapping[str, str]], truths: Mapping[int, str], accuracy: float, risk: float
) -> Advice:
    """`rows` map agents to their labels, and `truths` are the rows known or reviewed so far."""
    best = best_answers(rows, truths)
    open_rows = [row for row in range(len(rows)) if row not in truths]
    doubt = {
        row: 1 - list(rows[row].values()).count(best[row] or "") / (len(rows[row]) + 1)
        for row in open_rows
        if rows[row]
    }
    order = sorted(doubt, key=doubt.__getitem__)
    first = [row for row in open_rows if not rows[row]]
    allowed = rule.allowed_errors(len(rows), accuracy)
    if len(order) <= allowed or not allowed or not risk:
        return Advice(best, order, first, 0, len(first) + max(len(order) - allowed, 0))
    sample = min(len(order) // 4, 20 * len(rows) // allowed)
    return Advice(best, order, first, sample, len(first) + sample)


def likely_reviews(
    rows: Sequence[Mapping[str, str]],
    truths: Mapping[int, str],
    accuracies: Sequence[float],
    risk: float,
) -> list[int]:
    """The reviews that each of several targets is likely to take."""
    return [advise(rows, truths, accuracy, risk).likely_reviews for accuracy in accuracies]


def best_answers(rows: Sequence[Mapping[str, str]], truths: Mapping[int, str]) -> list[str | None]:
    """For every row, the likeliest of the labels that agents gave it."""
    return [Counter(sorted(row.values())).most_common(1)[0][0] if row else None for row in rows]
