"""What a migration moves from one service to another arrives there."""

from support.shortcuts import sql

from bidproof_testing import until
from compatibility.sample import sample_market
from compatibility.versions import RECORDED


async def test_the_counts_that_the_verifier_of_0_1_0_kept_reach_the_auctioneer(
    bidproof_postgres, tmp_path
):
    dump = (RECORDED[0] / "busy/database.sql").read_text(encoding="utf-8")
    counts = """SELECT key, accepted, rejected, lately_accepted, lately_rejected
        FROM bidproof_auctioneer.records WHERE key LIKE 'a/%second-round/%' OR key LIKE 'a/outc%'"""

    async with sample_market(tmp_path / "market", bidproof_postgres, dump) as market:

        async def have_arrived():
            return set(map(tuple, await sql(market, counts))) == {
                ("a/second-round/admin", 0, 1, 0, 1),
                ("a/outcome-on-its-way/admin", 1, 0, 1, 0),
            }

        await until(have_arrived)
