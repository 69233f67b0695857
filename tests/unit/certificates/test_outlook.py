"""The reviews that are likely left follow what the sample shows."""

from random import Random

import pytest

from bidproof.certificates.outlook import reviews_left
from bidproof.certificates.progress import progress_of
from bidproof.certificates.records import Attempt, Frozen, Goal, RowReview

ROWS = [Frozen(f"row-{n}", "input", "said", 1, was_accepted=True) for n in range(2000)]


@pytest.mark.parametrize(("share_wrong", "forecast"), [(0.01, 1500), (0.3, 400)])
def test_a_bad_forecast_has_given_way_by_the_end_of_the_sample(share_wrong, forecast):
    plan = {"rows": 2000, "frozen": 2000, "sample": 400, "likely_reviews": forecast}
    names = dict.fromkeys(("kind", "requester", "submission", "nonce", "digest"), "x")
    attempt = Attempt(goal=Goal(accuracy=0.9), number=1, risk=0.045, reviews=0, **plan, **names)
    entry, random = attempt.to_json().decode(), Random(0)
    reviews = [
        RowReview(row.id, "ana", "input", "other" if random.random() < share_wrong else "said")
        for row in progress_of(entry, ROWS, []).sample
    ]

    def in_all_after(count):
        return count + reviews_left(attempt, ROWS, progress_of(entry, ROWS, reviews[:count]))

    assert in_all_after(0) == forecast
    assert in_all_after(380) == pytest.approx(in_all_after(400), rel=0.15)
    assert in_all_after(400) != pytest.approx(forecast, rel=0.5)
