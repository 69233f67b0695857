"""Amounts of money: as they are given, added up and shown."""

from decimal import Decimal

import pytest

from bidproof import Invalid, Job
from bidproof.batch.bill import limits_given
from bidproof.protocol.money import spelled


@pytest.mark.parametrize(
    ("amount", "text"),
    [(0, "0.00"), (1234.5, "1,234.50"), (0.1234, "0.123"), (0.00004, "0.00004"), (0.9999, "1.00")],
)
def test_no_amount_is_shown_as_nothing(amount, text):
    assert spelled(amount) == text


@pytest.mark.parametrize(("given", "limit"), [("2.50", 2.5), (3, 3), ("None", None), (0, 0)])
def test_max_spend_is_a_number_or_none(given, limit):
    assert limits_given({"max_spend": given}) == {"max_spend": limit}


@pytest.mark.parametrize("given", ["$5", "2,50", "-1", "nan", "inf", "", True])
def test_any_other_max_spend_is_refused(given):
    with pytest.raises(Invalid, match=r"--max-spend is .*such as 2\.50"):
        limits_given({"max_spend": given})


def test_what_a_handler_spends_adds_up_exactly():
    job = Job(input=None)
    assert job.spend_billionths is None

    for amount in [0.1, Decimal("0.2"), 1] * 1000:
        job.spend += amount

    assert job.spend_billionths == 1300 * 10**9


@pytest.mark.parametrize("amount", [-1, float("nan"), 10**7])
def test_a_handler_cannot_spend_an_impossible_amount(amount):
    with pytest.raises(ValueError, match=r"job\.spend must be from 0"):
        Job(input=None).spend += amount
