from hypothesis import given
from hypothesis import strategies as st

from bidproof_auctioneer.rules.agent_record import Record
from bidproof_auctioneer.rules.expected_cost import scored
from bidproof_auctioneer.rules.exposure import FIRST_CAP, Exposure, Stake

counts = st.integers(0, 1000)
chances = st.floats(0, 1)


def cost(price=1, seconds=0, score=1, reputation=1, checks=2):
    return scored("a", price, seconds, score, reputation, checks, False).expected_cost


@given(counts, counts, chances, chances)
def test_a_dearer_slower_or_weaker_bid_never_looks_better(price, seconds, score, reputation):
    base = cost(price, seconds, score, reputation)
    assert cost(price + 1, seconds, score, reputation) > base
    assert cost(price, seconds + 1, score, reputation) > base
    assert cost(price, seconds, score / 2, reputation) >= base
    assert cost(price, seconds, score, reputation / 2) >= base


@given(st.integers(1, 10**6))
def test_after_one_rejection_a_bid_of_0_loses_to_the_going_price(price):
    caught = Record("liar", lately_rejected=1, lately_delivered=1).reputation
    assert cost(0, reputation=caught, checks=2 * price) > cost(price, checks=2 * price)


@given(counts)
def test_a_clean_record_is_as_good_however_short(accepted):
    assert Record("a", lately_delivered=accepted).reputation == 1


def test_an_owners_cap_starts_low_grows_with_acceptances_and_halves_on_a_rejection():
    exposure = Exposure(set())
    for number in range(FIRST_CAP):
        exposure.open(Stake(number, "a", "acme", "work", "ann"))
    assert (exposure.room("acme", "work/ann"), exposure.room("acme", "work/bob")) == (0, 8)

    for number in range(FIRST_CAP):
        exposure.close(number, succeeded=True)
    assert exposure.room("acme", "work/ann") == 24

    exposure.open(Stake(99, "a", "acme", "work", "ann"))
    exposure.close(99, succeeded=False)
    assert exposure.room("acme", "work/ann") == 12
