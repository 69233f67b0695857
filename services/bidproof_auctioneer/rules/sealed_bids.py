"""Sealed bids, from the agents that wish to be asked. A bid reserves no slot."""

from bidproof.errors import Conflict
from bidproof.market.assignment import announcement
from bidproof.market.roster import OnlineAgent
from bidproof.protocol.replies import Done
from bidproof.protocol.work import Bid
from bidproof.runtime.core.codec import to_json
from bidproof.runtime.core.step import Request, Step
from bidproof_auctioneer.rules.awards import audience, award
from bidproof_auctioneer.rules.ranking import Ranking
from bidproof_auctioneer.state import Auction, AuctioneerState, Bidding


def announce(
    state: AuctioneerState, step: Step, auction: Auction, asked: list[OnlineAgent]
) -> None:
    invited = {agent.name for agent in asked}
    closes_at = step.now + state.tuning.bid_window_seconds
    auction.bidding = Bidding(
        step.new_id(), closes_at, invited, invited - state.late_bidders or invited
    )
    state.open[auction.bidding.id] = auction
    message = to_json(announcement(auction.order, auction.bidding.id))
    for agent in asked:
        step.tell(agent.name, "announcement", message)


def on_bid(state: AuctioneerState, step: Step, request: Request[Bid]) -> Done:
    agent, bid = request.sender.name, request.body
    auction = state.open.get(bid.auction)
    if not (auction and auction.bidding and agent in auction.bidding.invited):
        state.late_bidders.discard(agent)  # it answers again, if late
        raise Conflict(f"the auction {bid.auction} has closed, or {agent} was not asked to bid")
    bidding = auction.bidding
    if bidding.bids.setdefault(agent, bid) != bid:
        raise Conflict(f"{agent} has bid in {bid.auction} already, and a bid cannot be changed")
    state.late_bidders.discard(agent)
    if bidding.awaited <= bidding.bids.keys():
        _close(state, step, auction, bidding)
    return Done()


def close_overdue(state: AuctioneerState, step: Step) -> None:
    for auction in list(state.open.values()):
        if (bidding := auction.bidding) and step.now >= bidding.closes_at:
            state.late_bidders |= bidding.invited - bidding.bids.keys()
            _close(state, step, auction, bidding)


def _close(state: AuctioneerState, step: Step, auction: Auction, bidding: Bidding) -> None:
    del state.open[bidding.id]
    auction.bidding = None
    prices = {agent: bid.price for agent, bid in bidding.bids.items() if bid.price is not None}
    most = state.roster.most_for_a_run(auction.order, prices)
    usable = {agent: bidding.bids[agent] for agent, price in prices.items() if price <= most}
    ranking = Ranking(state, auction.order, audience(state, auction, step.now), usable)
    if not award(state, step, auction, ranking, bidding.id):
        auction.declined |= bidding.invited - usable.keys()
        state.line_up(auction)
