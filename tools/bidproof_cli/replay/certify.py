"""Certifies recorded answers, with their truths in the place of the reviewer."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bidproof.certificates import rule
from bidproof.certificates.advice import advise


@dataclass(frozen=True)
class Frozen:
    """A file at the moment before the draw."""

    rows: int
    allowed: int
    is_wrong: list[bool]  # of each frozen answer, safest first
    sample: int
    tolerated: int
    reviewed_first: int
    forecasts: list[int]  # of all reviews, as made before each round and at the freeze


@dataclass(frozen=True)
class Outcome:
    reviewed: int
    sample_errors: int
    errors_left: int


@dataclass(frozen=True)
class Report:
    items: int
    known: int
    reviewed: int
    delivered_accuracy: float
    errors_left: int
    errors_allowed: int
    reviewed_first: int
    sample: int
    sample_errors: int
    reviewed_after: int
    likely_reviews: int


def certify(
    answers: Mapping[str, Mapping[str, str]],
    truths: Mapping[str, str],
    accuracy: float,
    risk: float,
    known: float,
    seed: int,
) -> Report:
    """The file is the items that have both answers and a truth."""
    items = sorted(answers.keys() & truths.keys())
    random.Random(seed).shuffle(items)
    rows, labels = [answers[item] for item in items], [truths[item] for item in items]
    given = round(known * len(items))
    frozen = freeze(rows, labels, accuracy, risk, given)
    outcome = finish(frozen, seed)
    return Report(
        items=len(items),
        known=given,
        reviewed=outcome.reviewed,
        delivered_accuracy=1 - outcome.errors_left / len(items),
        errors_left=outcome.errors_left,
        errors_allowed=frozen.allowed,
        reviewed_first=frozen.reviewed_first,
        sample=frozen.sample,
        sample_errors=outcome.sample_errors,
        reviewed_after=outcome.reviewed - frozen.reviewed_first - frozen.sample,
        likely_reviews=frozen.forecasts[0],
    )


def freeze(
    rows: Sequence[Mapping[str, str]],
    truths: Sequence[str],
    accuracy: float,
    risk: float,
    known: int = 0,
) -> Frozen:
    """Follows the advice of a first attempt up to the draw. The first `known` rows are given."""
    share = rule.share_of_risk(risk, 0)
    seen = dict(enumerate(truths[:known]))
    forecasts = []
    while True:
        advice = advise(rows, seen, accuracy, share)
        forecasts.append(len(seen) - known + advice.likely_reviews)
        if not advice.review_first:
            break
        seen.update({row: truths[row] for row in advice.review_first})
    allowed = rule.allowed_errors(len(rows), accuracy)
    return Frozen(
        rows=len(rows),
        allowed=allowed,
        is_wrong=[advice.best[row] != truths[row] for row in advice.order],
        sample=advice.sample,
        tolerated=rule.tolerated_errors(len(advice.order), allowed, advice.sample, share),
        reviewed_first=len(seen) - known,
        forecasts=forecasts,
    )


def finish(frozen: Frozen, seed: int) -> Outcome:
    """Draws the sample, and reviews it and the rows that may not stand."""
    size = len(frozen.is_wrong)
    drawn = rule.draw(b"%d" % seed, size, frozen.sample)
    errors = [place for place in drawn if frozen.is_wrong[place]]
    standing = rule.standing_rows(size, frozen.allowed, frozen.tolerated, errors)
    return Outcome(
        reviewed=frozen.reviewed_first + size - standing + sum(at < standing for at in drawn),
        sample_errors=len(errors),
        errors_left=sum(frozen.is_wrong[:standing]) - sum(at < standing for at in errors),
    )
