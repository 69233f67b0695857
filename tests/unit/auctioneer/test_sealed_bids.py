"""Auctions among agents that wish to be asked."""

import pytest
from support.script import UNCHECKED


@pytest.fixture
def bidders(script):
    """Two agents that have been asked to bid on `t`."""
    bidders = script.hire("one", "two", ask=True)
    script.start("t", max_price=10, verify=UNCHECKED)
    return bidders


def test_an_auction_closes_once_all_have_bid_and_the_lowest_is_paid_its_bid(script, bidders):
    one, two = bidders
    one.bid(7)
    assert script.status("t") == "pending"

    two.bid(5)

    assert script.earnings() == {"two": 5}


def test_a_standing_offer_competes_with_sealed_bids(script, bidders):
    script.hire("standing", price=4)

    for bidder in bidders:
        bidder.bid(5)

    assert script.earnings() == {"standing": 4}


def test_a_bid_may_be_repeated_but_not_changed(script, bidders):
    one, two = bidders
    one.bid(7)

    assert one.bid(7).ok
    assert one.bid(1).error.message.endswith("a bid cannot be changed")
    two.bid(8)
    assert script.earnings() == {"one": 7}


def test_an_agent_that_was_not_asked_cannot_bid(script, bidders):
    late = script.hire("late", ask=True)

    reply = late.bid(0, auction=bidders[0].announcements[0].auction)

    assert reply.error.message.endswith("or late was not asked to bid")


def test_a_silent_bidder_delays_one_auction_by_the_window_and_the_next_not_at_all(script, bidders):
    one, _ = bidders
    one.bid(7)
    assert script.reaches("t", "accepted") == pytest.approx(1.5, abs=0.3)

    script.start("next", verify=UNCHECKED)
    one.bid(6)

    assert script.earnings() == {"one": 13}


def test_if_all_pass_or_bid_above_max_price_they_are_asked_again_after_a_rest(script, bidders):
    one, two = bidders
    one.bid(None)
    two.bid(11)
    assert script.reason("auctioneer", "t") == (
        "stuck: every agent for work passed, stayed silent or bid above max_price"
    )

    script.until(lambda: len(two.announcements) == 2)
    one.bid(None)
    two.bid(10)

    assert script.earnings() == {"two": 10}
