"""A task that agents say they can never do. It fails only when nobody else is left to ask."""

from typing import cast

from bidproof.market.messages import Order, Unwinnable
from bidproof.market.roster import may_see, may_win, why_unable
from bidproof.protocol.json_values import storable
from bidproof.protocol.tasks import FailureClass
from bidproof.runtime.core.step import Step
from bidproof_auctioneer.state import Auction, AuctioneerState

_LONGEST_WAIT_LEASES = 10


def fail_if_hopeless(state: AuctioneerState, step: Step, order: Order) -> bool:
    """Fail a new order at once, if no other agent is even enrolled for it."""
    if not _only_the_unable_are_there(state, order):
        return False
    if any(may_win(agent, order) for agent in state.roster.offline(order)):
        return False
    _fail(step, order)
    return True


def wait_for_others(state: AuctioneerState, step: Step, auction: Auction) -> bool:
    """Rest a task while an agent that is away may come back, and then fail it.

    Returns False if neither applies.
    """
    order, lease_seconds = auction.order, state.tuning.lease_seconds
    if not _only_the_unable_are_there(state, order):
        auction.fails_at = None
        return False
    wait = min(max(order.verify.wait, lease_seconds), _LONGEST_WAIT_LEASES * lease_seconds)
    auction.fails_at = auction.fails_at or step.now + wait
    if step.now < auction.fails_at:
        state.rest(auction, auction.fails_at)
    else:
        state.remove(auction)
        _fail(step, order)
    return True


def their_words(order: Order) -> str:
    return storable(why_unable({agent: error.message for agent, error in order.unable.items()}))


def _only_the_unable_are_there(state: AuctioneerState, order: Order) -> bool:
    """With no agent there at all, as when a market starts, it waits like any other task."""
    roster = state.roster
    if not (order.unable and roster.complete):
        return False
    online = roster.offering(order.brief.capability).values()
    if not any(may_see(agent.principal, order) for agent in online):
        return False
    return not (roster.eligible(order) or roster.stopped_runners(order))


def _fail(step: Step, order: Order) -> None:
    unwinnable = Unwinnable(
        number=order.number,
        attempt=order.attempt,
        message=their_words(order),
        failure_class=cast(FailureClass, next(iter(order.unable.values())).failure_class),
    )
    step.send("ledger", unwinnable)
