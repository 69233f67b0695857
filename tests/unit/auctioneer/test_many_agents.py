"""No task makes a service go through all the agents. Only a tick may."""

import pytest
from support.script import UNCHECKED

from bidproof.market.roster import Roster

TASKS = [f"t{number}" for number in range(30)]


@pytest.fixture
def sweeps(monkeypatch):
    """Gains an item each time that a service lists every agent that could win a task."""
    made, eligible = [], Roster.eligible

    def counting(roster, order):
        made.append(order.number)
        return eligible(roster, order)

    monkeypatch.setattr(Roster, "eligible", counting)
    return made


def hire(script, kind, **traits):
    return script.hire(*(f"{kind}-{number}" for number in range(len(TASKS))), **traits)


def test_late_runs_share_a_ranking(script, sweeps):
    cheap, dear = hire(script, "cheap", price=1), hire(script, "dear", price=2, holds=True)
    script.complete(*"abc", verify=UNCHECKED)
    for agent in cheap:
        agent.holds = True
    script.start(*TASKS, verify=UNCHECKED)
    sweeps.clear()

    script.until(lambda: sum(len(agent.ran) for agent in cheap + dear) == 3 + 2 * len(TASKS))

    assert len(sweeps) <= 2
    for id in TASKS:
        assert sum(id in agent.ran for agent in cheap + dear) == 2


@pytest.mark.parametrize(("trait", "event"), [("fails", "abandoned"), ("lies", "rejected")])
def test_later_rounds_share_a_ranking_and_go_to_other_agents(script, sweeps, trait, event):
    hire(script, "cheap", price=1, **{trait: True})
    script.hire(*(f"dear-{number}" for number in range(90)), price=2)

    script.submit(*TASKS, max_rounds=2)
    script.until(lambda: not {"pending", "running", "verifying"} & {*script.statuses(*TASKS)})

    again = [id for id in TASKS if script.events(id).count("awarded") == 2]
    assert len(again) > 20 > 2 * len(sweeps)
    for id in again:
        first, second = script.details(id, "awarded")
        assert event in script.events(id)
        assert first["agent"] not in [bid["agent"] for bid in second["bids"]]
        assert second["bidders"] < 120
