"""Rates and times that take too many tasks, or too long, to measure on real servers."""

from contextlib import closing

import pytest

from simulation.agents import GREEDY_PRICE, Ring
from simulation.calm import CalmWorld
from simulation.collusion import TACTICS, attack, chance_of_the_draw


@pytest.fixture
def unsaved_rows():
    """Not looked for here, where it is slow. The storms of test_seeds.py check the same rules."""


@pytest.mark.parametrize(
    ("tactic", "verify"),
    [
        *((tactic, {}) for tactic in TACTICS),
        (TACTICS[2], {"method": "review"}),
        (TACTICS[2], {"on_tie": "majority", "max_verifiers": 2}),
        (TACTICS[2], {"confidence": 0.99}),
    ],
)
def test_colluders_that_bid_lowest_get_no_more_wrong_results_than_the_draw_gives(tactic, verify):
    colluders, tasks = 5, 100
    counted = attack(0, colluders, tactic, tasks=tasks, verify=verify)

    allowed = chance_of_the_draw(colluders) * tasks  # 6.8, with a deviation of 2.5
    assert counted["wrong"] <= allowed + 5
    assert counted["right"] >= 80 or "confidence" in verify  # newcomers who differ fall short


@pytest.mark.parametrize(
    ("verify", "seed", "most_wrong"), [({}, 15, 0.22), ({"confidence": 0.99}, 0, 0.04)]
)
def test_colluders_that_answer_first_do_not_earn_trust_first(verify, seed, most_wrong):
    counted = attack(seed, 9, TACTICS[0], tasks=300, verify=verify)

    assert counted["wrong"] <= most_wrong * 300


def seconds_with(**sixth_agent):
    with closing(CalmWorld(seed=0)) as world:
        world.hire("usual", 5, price=1, seconds=0.5)
        world.hire("sixth", 1, **{"price": 1, "seconds": 0.5, **sixth_agent})
        seconds = world.run(200)
        assert world.outcomes() == {"right": 200}
        return seconds


@pytest.fixture(scope="module")
def usual_seconds():
    return seconds_with()


@pytest.mark.parametrize("habit", [{"seconds": 5}, {"hangs": 1}, {"gives_back": 1, "price": 0}])
def test_one_bad_agent_in_six_makes_a_batch_at_most_1_3_times_as_long(usual_seconds, habit):
    assert seconds_with(**habit) <= 1.3 * usual_seconds


def test_a_quick_colluder_gains_nothing_from_an_honest_verifier_that_is_slow():
    with closing(CalmWorld(seed=0)) as world:
        world.hire("slow", 3, price=2, seconds=5, slots=20)
        world.hire("ring", 2, price=0, seconds=0.05, slots=100, lies=1, ring=Ring())
        world.run(40)

        assert world.outcomes()["wrong"] == 0


def test_agents_that_ask_a_fortune_are_never_paid_one():
    with closing(CalmWorld(seed=0)) as world:
        world.hire("honest", 3, price=3, slots=1)
        world.hire("greedy", 2, price=GREEDY_PRICE, slots=100)
        world.run(40)

        assert [tuple(row) for row in world.ledger.rows("SELECT DISTINCT cost FROM tasks")] == [
            (9,)
        ]
