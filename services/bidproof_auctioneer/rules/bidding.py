"""Sealed bids, from the agents that wish to be asked. A bid reserves no slot."""

from bidproof.errors import Conflict
from bidproof.replies import Done
from bidproof.runtime.hiring import announcement
from bidproof.runtime.roster import Seller
from bidproof.runtime.rules import Request, Step
from bidproof.work import Bid
from bidproof_auctioneer.rules.awarding import Ranking, audience
from bidproof_auctioneer.rules.market import Auction, Bidding, Market


def announce(market: Market, step: Step, auction: Auction, asked: list[Seller]) -> None:
    invited = {seller.name for seller in asked}
    closes_at = step.now + market.tuning.bid_window_seconds
    auction.bidding = Bidding(step.new_id(), closes_at, invited, invited - market.tardy or invited)
    market.open[auction.bidding.id] = auction
    message = announcement(auction.order, auction.bidding.id)
    for seller in asked:
        step.tell(seller.name, "announcement", message)


def on_bid(market: Market, step: Step, request: Request[Bid]) -> Done:
    agent, bid = request.sender.name, request.body
    auction = market.open.get(bid.auction)
    if not (auction and auction.bidding and agent in auction.bidding.invited):
        market.tardy.discard(agent)  # it answers again, if late
        raise Conflict(f"the auction {bid.auction} has closed, or {agent} was not asked to bid")
    bidding = auction.bidding
    if bidding.bids.setdefault(agent, bid) != bid:
        raise Conflict(f"{agent} has bid in {bid.auction} already, and a bid cannot be changed")
    market.tardy.discard(agent)
    if bidding.awaited <= bidding.bids.keys():
        _close(market, step, auction, bidding)
    return Done()


def close_overdue(market: Market, step: Step) -> None:
    for auction in list(market.open.values()):
        if (bidding := auction.bidding) and step.now >= bidding.closes_at:
            market.tardy |= bidding.invited - bidding.bids.keys()
            _close(market, step, auction, bidding)


def _close(market: Market, step: Step, auction: Auction, bidding: Bidding) -> None:
    del market.open[bidding.id]
    auction.bidding = None
    prices = {agent: bid.price for agent, bid in bidding.bids.items() if bid.price is not None}
    most = market.roster.most_for_a_run(auction.order, prices)
    usable = {agent: bidding.bids[agent] for agent, price in prices.items() if price <= most}
    ranking = Ranking(market, auction.order, audience(market, auction, step.now), usable)
    if not ranking.award(step, auction, bidding.id):
        auction.declined |= bidding.invited - usable.keys()
        market.line_up(auction)
