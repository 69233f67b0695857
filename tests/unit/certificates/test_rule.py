"""The bound holds for every placing of errors, worked out over every possible sample."""

from fractions import Fraction
from itertools import combinations
from math import comb
from random import Random

import pytest

from bidproof.certificates import rule


def test_the_allowed_errors_are_not_lost_to_rounding():
    assert [rule.allowed_errors(1000, a) for a in (0.9, 0.95, 0.999, 1)] == [100, 50, 1, 0]


def test_chances_are_those_of_exact_arithmetic():
    random = Random(1)
    for _ in range(300):
        rows = random.randint(1, 400)
        wrong, sample = random.randint(0, rows), random.randint(0, rows)
        found = random.randint(0, sample)
        ways = sum(comb(wrong, n) * comb(rows - wrong, sample - n) for n in range(found + 1))
        exact = float(Fraction(ways, comb(rows, sample)))
        assert rule.chance_of_at_most(found, rows, wrong, sample) == pytest.approx(exact, rel=1e-9)


@pytest.mark.parametrize("seed", range(40))
def test_too_many_errors_remain_no_more_often_than_the_risk(seed):
    random = Random(seed)
    rows, risk = 14, random.choice([0.05, 0.2])
    allowed, size = random.randint(0, 5), random.randint(0, 8)
    wrong = set(random.sample(range(rows), random.randint(allowed + 1, rows)))
    tolerated = rule.tolerated_errors(rows, allowed, size, risk)
    untrue = 0
    for sample in combinations(range(rows), size):
        standing = rule.standing_rows(rows, allowed, tolerated, wrong.intersection(sample))
        untrue += sum(place < standing for place in wrong.difference(sample)) > allowed

    assert untrue <= risk * comb(rows, size)


def test_a_clean_sample_of_sixty_lets_twenty_thousand_rows_stand():
    tolerated = rule.tolerated_errors(20_000, 1000, 60, 0.05)

    assert rule.standing_rows(20_000, 1000, tolerated, []) == 20_000
    assert rule.standing_rows(20_000, 1000, tolerated, [7000, 3000]) == 3000
    assert rule.tolerated_errors(20_000, 1000, 50, 0.05) == -1


def test_any_number_of_attempts_stays_within_the_risk():
    spent = 0
    for _ in range(30):
        spent += rule.share_of_risk(0.05, spent)

    assert 0.049 < spent <= 0.05
    assert rule.share_of_risk(0.01, spent) == 0


def test_the_draw_favours_no_place():
    counts = [0] * 10
    for seed in range(2000):
        for place in rule.draw(b"%d" % seed, 10, 3):
            counts[place] += 1

    assert all(520 < count < 680 for count in counts)


@pytest.mark.parametrize("right", [0, 3, 17, 29, 30])
def test_an_interval_covers_the_truth(right):
    rows, size = 30, 8
    covering = sum(
        comb(right, seen) * comb(rows - right, size - seen)
        for seen in range(size + 1)
        for low, high in [rule.interval(seen, size, rows, 0.1)]
        if low - 1e-12 <= right / rows <= high + 1e-12
    )

    assert covering >= 0.9 * comb(rows, size)
    assert rule.interval(right, rows, rows, 0.1) == pytest.approx((right / rows,) * 2)
