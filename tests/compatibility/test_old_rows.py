"""A file that was run with 0.1.0 keeps its results and decisions, and is told what it loses."""

import pytest
from support.batches import Batches

from compatibility.sample import sample_market
from compatibility.versions import RECORDED

# As the command line named a row, and as the console did.
_AS_ROWS = """
UPDATE bidproof_ledger.specs SET id = repeat('a', 20), submission = 'old' WHERE id = 'unverified';
UPDATE bidproof_ledger.specs SET id = 'old-7', submission = 'old' WHERE id = 'typed';
"""


@pytest.fixture
async def batches(bidproof_postgres, tmp_path):
    dump = (RECORDED[0] / "busy" / "database.sql").read_text(encoding="utf-8") + _AS_ROWS
    async with sample_market(tmp_path / "market", bidproof_postgres, dump) as market:
        yield Batches(market, tmp_path)


async def test_results_and_decisions_are_found_by_their_input(batches):
    unchecked = {"capability": "unverified", "verify": {"method": "none"}}
    same = await batches.run([{}], **unchecked, timeout=5)
    assert (same.column("id"), same.column("output")) == (["a" * 20], ["right"])

    decided = await batches.run([{"liars": "c"}], capability="typed", verify={"on_tie": "majority"})
    assert (decided.column("id"), decided.column("basis")) == (["old-7"], ["decision"])

    other = await batches.run([{}, {}], capability="unverified", verify={"wait": 0.1}, pool="none")
    assert "1 new, 1 to do again" in other.said
