"""A batch is completed only if every row has a result that stands."""

from types import SimpleNamespace

import pytest

from bidproof.protocol.batch_state import state_of
from bidproof.protocol.submissions import RowTally


@pytest.mark.parametrize(
    ("counts", "more", "state"),
    [
        ({}, {}, "empty"),
        ({"accepted": 2}, {}, "completed"),
        ({"accepted": 2}, {"auditing": 1}, "being rechecked"),
        ({"accepted": 2, "disputed": 1}, {}, "ended with disputes"),
        ({"cancelled": 1, "blocked": 9}, {}, "blocked"),
        ({"cancelled": 1}, {"missing": 9}, "half uploaded"),
        ({"cancelled": 1, "accepted": 9}, {}, "cancelled"),
    ],
)
def test_its_state_names_what_most_needs_attention(counts, more, state):
    rows = RowTally(total=sum(counts.values()), counts=counts, **more)
    view = SimpleNamespace(
        rows=rows, counts=counts, paused=None, stopped=None, changing=False, audits=0
    )

    assert state_of(view)[0] == state
