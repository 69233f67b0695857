"""Counts by the minute."""

import json


def test_what_happens_within_a_minute_is_added_up_in_one_row(script):
    script.hire("one", "two", "three")
    script.complete("a", "b")
    script.submit("c", pool="empty")
    script.do("cancel", id="c")

    (minute,) = script.rows("ledger", "activity")

    counts = json.loads(minute["counts"])
    wanted = {"submitted": 3, "accepted": 2, "cancelled": 1, "cost": 12, "verdicts": 4}
    assert {name: counts[name] for name in wanted} == wanted
