"""The auctioneer: offers, auctions, awards, and leases on execution."""
