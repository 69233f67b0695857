import os
import re
import subprocess
import sys

import pytest
from support.paths import ROOT

DEMO = ROOT / "examples/due_diligence/demo.py"
SP500 = ROOT.parent / "shared/data/companies/constituents-financials.csv"


@pytest.fixture
def demo(tmp_path):
    """Runs the demo, and checks that it leaves nothing in its temporary or working folder."""

    def run(*arguments):
        # A market named in the environment is not the demo's to use.
        elsewhere = {"BIDPROOF_CREDS": str(tmp_path / "another-market.creds")}
        finished = subprocess.run(
            [sys.executable, DEMO, *arguments],
            cwd=tmp_path,
            env=os.environ | elsewhere | {"TMPDIR": str(tmp_path)},
            capture_output=True,
            text=True,
        )
        assert list(tmp_path.iterdir()) == []
        return finished.returncode, " ".join((finished.stdout + finished.stderr).split())

    return run


def test_the_liar_wins_is_caught_and_loses_the_task_to_an_honest_agent(demo):
    status, said = demo()
    assert status == 0, said
    story, report = said.split("Due diligence: Anvilworth Tools (ANVL)")
    assert re.search(
        r"round 1 liar wins at a price of 0, against 4 other bids of 2 "
        r"caught honest-\d and honest-\d got a different answer "
        r"it said [^:]*\$12\.0B of revenue\. they said [^:]*\$6\.0B of revenue\. "
        r"round 2 honest-\d wins [^:]* accepted ",
        story,
    ), story
    assert "liar 0 accepted" in story
    assert "about $6.0B of revenue" in report
    assert "VERIFIED: all 5 tasks were accepted by consensus" in report


@pytest.mark.skipif(not SP500.exists(), reason="../shared has no S&P 500 table")
def test_the_sp500_table_gives_a_verified_report_on_3m(demo):
    status, said = demo("--companies", SP500, "--symbol", "MMM")
    assert status == 0, said
    _, report = said.split("Due diligence: 3M (MMM)")
    assert "EBITDA margin is 25.8%, against 22.4% for Honeywell." in report
    assert "MMM[Price]=178.96" in report
    assert "VERIFIED: all 5 tasks" in report


def test_an_unknown_symbol_is_refused_before_a_market_starts(demo):
    status, said = demo("--symbol", "ANVIL")
    assert status == 2
    assert said == (
        "demo: no company in the table has the symbol 'ANVIL'. Try ANVL (Anvilworth Tools)"
    )
