"""A few seeds for every run of the suite. `make simulate` runs ten thousand."""

import pytest

from bidproof.protocol import consensus
from bidproof_auctioneer.rules import runs
from bidproof_ledger.rules.money import payments, reservations
from simulation.scenario import simulate


# In 127 an agent is revoked with a result on its way. In 221 a missed verifier comes back.
@pytest.mark.parametrize("seed", [*range(9), 127, 221])
def test_every_invariant_holds_through_a_storm(seed):
    simulate(seed)


def test_a_seed_tells_the_same_story_each_time():
    first, second = (list(map(repr, simulate(2).history)) for _ in range(2))
    assert first == second


def paying_double(pay):
    return lambda book, task, work, agent, price, *_, **__: pay(book, task, work, agent, price * 2)


def forgetting_to_put(_):
    def forgive(market, step):
        for record in market.records.values():
            record.failed += 1

    return forgive


def paying_only_the_executor(_):
    return lambda book, task, answers: None


PLANTED = {
    "did not pay a verifier": (payments, "pay_for_matching", paying_only_the_executor),
    "accepted a wrong result": (consensus, "tally", lambda tally: lambda _, n, v: tally(n, n, v)),
    "not one of|could owe": (payments, "_pay", paying_double),
    "never put": (runs, "forgive", forgetting_to_put),
    "is left with|could owe": (
        reservations,
        "close_round",
        lambda _: lambda book, task: book.changed(task),
    ),
}


@pytest.mark.parametrize("complaint", PLANTED)
def test_a_planted_bug_is_found(complaint, monkeypatch, unsaved_rows):
    owner, name, spoil = PLANTED[complaint]
    monkeypatch.setattr(owner, name, spoil(getattr(owner, name)))
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(40):
            simulate(seed)

    assert bool(unsaved_rows) == (complaint == "never put")
    unsaved_rows.clear()
