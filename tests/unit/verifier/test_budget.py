"""A round stays within what the ledger has reserved for it."""

import pytest


@pytest.mark.parametrize(("limit", "enough"), [("budget", 9), ("max_runs", 4)])
def test_a_tie_break_that_a_limit_does_not_cover_waits_until_it_is_raised(script, limit, enough):
    script.hire("runner", price=1)
    one, liar = script.hire("one", "liar", holds=True)
    script.steer("limit", limits={limit: enough - 1})
    script.start("t")
    third = script.hire("third", price=6)
    one.answer("t")
    liar.answer("t", "wrong")
    assert (script.status("t"), third.checked) == ("verifying", [])

    script.steer("limit", limits={limit: enough})

    script.reaches("t", "accepted")
    assert script.earnings() == {"runner": 1, "one": 2, "third": 6}
