"""What holds for every named query."""

import re

import pytest

from bidproof_decisions.prefetch import SQL as DECISIONS
from bidproof_ledger.campaigns.sql import SQL as CAMPAIGNS
from bidproof_ledger.sql.reads import SQL as LEDGER
from bidproof_ledger.sql.writes import WRITES


@pytest.mark.parametrize("queries", [LEDGER, WRITES, CAMPAIGNS, DECISIONS])
def test_a_line_over_each_query_says_what_it_is_for(queries):
    assert [name for name, text in queries.items() if not text.startswith("-- ")] == []


@pytest.mark.parametrize("queries", [LEDGER, CAMPAIGNS, DECISIONS])
def test_a_query_that_writes_is_in_the_file_of_writes(queries):
    writing = re.compile(r"\b(INSERT|UPDATE|DELETE)\b")

    assert [name for name, text in queries.items() if writing.search(text)] == []
