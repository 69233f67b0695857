"""What every run cost, the limit on money, and what the rest of a file would cost."""

import pytest
from support.script import ONE_CHECK, UNCHECKED, task

from bidproof.batch.bill import bill, projection
from bidproof_ledger.queries.money import held_back

CENT = 10**7
TASKS = [f"t{number}" for number in range(40)]


def hire(script, name, tokens=100, billionths=CENT, **traits):
    agent = script.hire(name, **traits)
    agent.tokens, agent.billionths = tokens, billionths
    return agent


def do_rows(script, suffix, replaces=None, count=4, **terms):
    tasks = [
        task(f"{row}{suffix}", reuse={"row": row, "replaces": replaces and row + replaces}, **terms)
        for row in TASKS[:count]
    ]
    script.do("submit", tasks=tasks)
    if replaces:
        script.do("supersede", ids=[row + replaces for row in TASKS[:count]])
    script.wait(3)


def test_the_bill_has_the_failed_runs_of_an_agent_that_never_delivered(script):
    hire(script, "broken", price=1, fails=True)
    hire(script, "sound", tokens=10, billionths=25, price=3)

    script.complete("t", verify=UNCHECKED)

    assert bill(script.view()) == [
        "In all, s has used 3 credits, 2 runs, 110 tokens, 0.01 in money",
        "  AGENT   RUNS  ANSWERS  TOKENS  MONEY        ASKED  EARNED",
        "  broken  1     0        100     0.01         1      0",
        "  sound   1     -        10      0.000000025  3      3",
    ]


def test_a_reused_answer_is_no_run_and_uses_no_tokens_or_money(script):
    hire(script, "agent").says = {"reused": True}
    script.steer("limit", limits={"max_runs": 2, "max_tokens": 150, "max_spend": 0.015})

    do_rows(script, "a", count=10, verify=UNCHECKED)

    view = script.view()
    assert (view.counts, view.runs, view.tokens, view.spend) == ({"accepted": 10}, 0, 0, None)
    assert (view.agents["agent"].reused, view.agents["agent"].asked) == (10, 0)


def test_max_spend_stops_a_batch_until_it_is_raised(script):
    hire(script, "agent")
    script.steer("limit", limits={"max_spend": 0.07})
    script.submit(*TASKS, verify=UNCHECKED)
    script.wait(5)
    assert (
        script.view().stopped == "max_spend of 0.07 covers no more (0.07 used); raise it to go on"
    )

    script.steer("limit", limits={"max_spend": 0.3})
    script.wait(5)

    assert (script.view().counts["accepted"], script.view().spend) == (30, 0.3)


def test_reused_answers_do_not_make_the_next_rows_look_cheap(script):
    agent = hire(script, "agent", slots=50)
    agent.says = {"reused": True}
    script.steer("limit", limits={"max_spend": 0.07})
    do_rows(script, "a", count=40, verify=UNCHECKED)
    agent.says = {}

    script.submit(*TASKS, verify=UNCHECKED)
    script.wait(5)

    assert script.view().spend == 0.07


def test_one_agents_absurd_spending_stops_no_batch_and_skews_no_projection(script):
    hire(script, "honest")
    hire(script, "boaster", billionths=5000 * 10**9)
    script.steer("limit", limits={"max_spend": 1})

    script.submit(*TASKS[:10], verify=ONE_CHECK)
    script.wait(5)

    view = script.view()
    assert (view.counts, view.spend, view.doubted_spend) == ({"accepted": 10}, 0.2, 50_000)
    assert projection(view, 100)[0].endswith("2.00 in money")


def test_max_spend_pauses_a_batch_whose_agents_give_no_prices(script):
    agent = hire(script, "agent", billionths=None)
    script.steer("limit", limits={"max_spend": 0.1})
    script.submit(*TASKS, verify=UNCHECKED)
    script.wait(5)
    assert "max_spend can bound nothing" in script.view().stopped
    assert script.view().runs == 3

    agent.billionths = CENT
    script.steer("limit", limits={"max_spend": 0.1})
    script.wait(5)

    assert (script.view().spend, script.view().runs) == (0.1, 13)


@pytest.mark.parametrize(("billionths", "warns"), [(None, True), (0, False)])
def test_the_bill_says_whose_tokens_max_spend_leaves_out(script, billionths, warns):
    hire(script, "priced")
    hire(script, "local", billionths=billionths)
    script.steer("limit", limits={"max_spend": 1})

    script.complete("a", "b", verify=ONE_CHECK)

    warning = "  local gave no price for 200 tokens, which --max-spend leaves out"
    assert (warning in bill(script.view())) == warns


def test_a_trial_projects_money_for_each_agent(script):
    hire(script, "large")
    hire(script, "small", tokens=50, billionths=CENT // 100)
    script.steer("limit", limits={"max_spend": 5})

    do_rows(script, "a", verify=ONE_CHECK)

    assert projection(script.view(), 1000) == [
        "At the rate of 4 tasks, all 1,000 would use about 4,000 credits, 2,000 runs, "
        "150,000 tokens, 10.10 in money",
        "  AGENT  RUNS   TOKENS   MONEY",
        "  large  1,000  100,000  10.00",
        "  small  1,000  50,000   0.10",
        "  That is more than --max-spend 5.00",
    ]


def test_a_second_trial_projects_from_the_edited_agent_as_it_is_now(script):
    same, edited = hire(script, "same"), hire(script, "edited")
    do_rows(script, "a", verify=ONE_CHECK)
    same.says, edited.says = {"reused": True}, {"build": "dearer"}
    edited.tokens, edited.billionths = 300, 5 * CENT

    do_rows(script, "b", replaces="a", verify=ONE_CHECK)

    # What the two trials used, and 100 more rows.
    assert projection(script.view(), 104) == [
        "At the rate of 4 tasks, all 104 would use about 424 credits, 212 runs, "
        "42,000 tokens, 6.28 in money",
        "  AGENT   RUNS  TOKENS  MONEY",
        "  edited  108   31,600  5.24",
        "  same    104   10,400  1.04",
    ]


def test_a_second_trial_projects_the_checks_that_are_now_asked_for(script):
    for name in ("one", "two", "three"):
        hire(script, name)
    do_rows(script, "a", verify=UNCHECKED)

    do_rows(script, "b", replaces="a")

    assert "316 runs" in projection(script.view(), 104)[0]


def test_a_limit_that_only_paces_the_work_does_not_ask_to_be_raised(script):
    hire(script, "agent", holds=True)
    script.steer("limit", limits={"max_spend": 100})

    script.start(*TASKS, verify=UNCHECKED)

    ledger = script.world.replicas["ledger"].state
    (reason,) = (held_back(ledger, lane) for lane in ledger.lanes)
    assert reason.startswith("max_spend lets more start once")
    assert script.view().stopped is None
