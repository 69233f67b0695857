import pytest
from support.shortcuts import (
    UNCHECKED,
    Gate,
    agent_of,
    echo,
    elapse,
    event_types,
    events_of,
    raw_agent,
    run,
    run_all,
    saying,
    sql,
    waiting_reason,
)

from bidproof import Conflict, Invalid
from bidproof_testing import silent, until


async def add(market, runs=None, **answers):
    """Agents that always give these answers. The first is the cheapest, and so wins first."""
    for place, (name, answer) in enumerate(answers.items()):
        await market.add_agent(saying(answer, runs, price=place), name)


async def test_a_rejected_result_goes_back_to_pending_and_to_another_owner(market):
    runs = []
    await add(market, runs, liar="wrong", a="right", b="right", c="right")

    done = await run(market)

    assert (done.output, done.basis, done.round) == ("right", "consensus", 2)
    (rejected,) = await events_of(market, done.id, "rejected")
    assert (rejected.status, rejected.detail["agent"]) == ("pending", "liar")
    assert [job.agent for job in runs].count("liar") == 1
    assert {(a.agent, a.output) for a in done.answers} >= {("liar", "wrong"), (done.agent, "right")}
    assert done.cost == 1 + 2 + 3, "the liar is not paid"


@pytest.mark.parametrize("first", ["odd", "a"])
async def test_two_to_one_costs_three_runs_and_ends_disputed_with_a_hint(market, first):
    runs = []
    answers = {"odd": "no", "a": "yes", "b": "yes"}
    await add(market, runs, **{first: answers[first], **answers})

    done = await run(market)

    assert (done.status, done.output, len(runs)) == ("disputed", None, 3)
    assert {answer.agent: answer.output for answer in done.answers} == answers
    assert "on_tie" in done.error.message
    rejected = {
        a.principal.name: a.capabilities["work"].rejected for a in await market.client.agents()
    }
    assert rejected["a"] == 0, "an unbroken tie harms no reputation"


@pytest.mark.parametrize(("first", "runs_needed"), [("odd", 4), ("a", 3)])
async def test_two_to_one_is_accepted_under_on_tie_majority(market, first, runs_needed):
    runs = []
    answers = {"odd": "no", "a": "yes", "b": "yes"}
    await add(market, runs, **{first: answers[first], **answers})

    done = await run(market, verify={"on_tie": "majority"})

    assert (done.output, done.basis, len(runs)) == ("yes", "majority", runs_needed)


async def lose(market, name):
    """Have an agent vanish, and the verifier start anew with only what it has stored."""
    await (await market.add_agent(saying("yes", price=9), name)).kill()
    await market.kill_service("verifier")
    market.start_service("verifier")


@pytest.mark.parametrize(
    ("answers", "verify"),
    [
        ({"a": "yes", "b": "yes", "odd": "no"}, {}),
        ({"odd": "no", "a": "yes", "b": "maybe"}, {}),
        ({"a": "yes", "odd": "no"}, {"confidence": 0.6}),
    ],
)
async def test_a_case_waits_for_an_absent_agent_that_could_settle_it(market, answers, verify):
    await add(market, **answers)
    await lose(market, "away")

    task = await market.client.submit("work", verify=verify)
    await waiting_reason(market, task.id, "waiting for away to come back")
    await market.add_agent(saying("yes", price=9), "away")

    done = await market.client.wait(task.id, timeout=60)
    assert "away" in {answer.agent for answer in done.answers}


async def test_an_absent_agent_is_awaited_no_longer_than_the_task_allows(market):
    await add(market, a="yes", b="yes", odd="no")
    await lose(market, "away")

    assert (await run(market, verify={"wait": 0.5})).status == "disputed"


async def test_an_absent_agent_that_could_change_nothing_is_not_awaited(market):
    await add(market, a=1, b=2, c=3)
    await lose(market, "away")

    task = await market.client.submit("work", agent="a")

    async def settled():
        view = await market.client.get(task.id)
        assert "away" not in (view.waiting or "")
        return view.settled

    await until(settled)


async def test_an_agent_that_took_leave_is_not_awaited(market):
    await add(market, a="yes", b="yes", odd="no")
    await (await market.add_agent(saying("yes"), "gone")).stop()

    assert (await run(market)).status == "disputed"
    expected = await sql(market, "SELECT agent FROM bidproof_verifier.attendees ORDER BY 1")
    assert [row["agent"] for row in expected] == ["a", "b", "odd"]


async def test_three_different_answers_get_no_hint_and_fail_if_asked_to(market):
    await add(market, a=1, b=2, c=3)

    done = await run(market, verify={"on_dispute": "fail"})

    assert (done.status, done.error.failure_class) == ("failed", "verification_rejected")
    assert "on_tie" not in done.error.message
    assert sorted(answer.output for answer in done.answers) == [1, 2, 3]


async def test_a_tie_draws_another_verifier_up_to_max_verifiers(market):
    await add(market, a="yes", b="yes", c="yes", odd="no")
    task = {"capability": "work", "agent": "a"}

    roomy = await run_all(market.client, [task] * 50)
    # By now the odd one is seldom drawn, so it takes more tasks to meet it.
    tight = await run_all(market.client, [{**task, "verify": {"max_verifiers": 2}}] * 100)

    assert {(t.status, len(t.verifiers), "odd" in t.verifiers) for t in roomy} == {
        ("accepted", 2, False),
        ("accepted", 3, True),
    }
    assert {(t.status, len(t.verifiers), "odd" in t.verifiers) for t in tight} == {
        ("accepted", 2, False),
        ("disputed", 2, True),
    }


async def test_rounds_that_run_out_on_disagreement_end_in_a_dispute(market):
    await add(market, a=1, b=2, c=3, d=4, e=5)

    done = await run(market, max_rounds=2)

    assert (done.status, done.round) == ("disputed", 2)
    assert "last of 2 rounds" in done.error.message


async def test_compare_votes_on_the_named_parts_and_shows_the_rest_as_unverified(market):
    await add(
        market,
        a={"label": "Spam", "score": 1.0, "why": "links"},
        b={"label": " spam", "score": 1.05, "why": "tone"},
        c={"label": "SPAM", "score": 1, "why": "sender"},
    )
    compare = {"only": ["/label", "/score"], "fold_text": True, "abs_tol": 0.05}

    done = await run(market, verify={"compare": compare})

    assert (done.basis, done.output["why"], done.unverified) == ("consensus", "links", ["/why"])


async def test_an_output_without_the_compared_part_is_invalid_rather_than_unanimous(market):
    await add(market, a={"label": 1}, b={"label": 2}, c={"label": 3})

    done = await run(market, verify={"compare": {"only": ["/lable"]}}, max_rounds=1)

    assert done.error.failure_class == "invalid_output"
    assert "/lable" in done.error.message


async def test_none_accepts_without_a_check_and_says_so(market):
    runs = []
    await market.add_agents(echo(runs))

    done = await run(market, 1, verify=UNCHECKED)

    assert (done.basis, done.verifiers, len(runs)) == ("unverified", [], 1)


async def test_nobody_votes_on_their_own_or_their_owners_work(market):
    runs = []
    await market.add_agent(echo(runs, price=0), "worker", owner="acme")
    await market.add_agent(echo(runs), "sibling", owner="acme")
    for name in ("twin-1", "twin-2"):
        await market.add_agent(echo(runs), name, owner="twins")
    await market.client.submit("work", id="t")
    await waiting_reason(market, "t", "needs 2 independent verifiers for work, 1 is online")

    await market.add_agent(echo(runs), "outsider")

    done = await market.client.wait("t")
    assert done.verifiers in (["outsider", "twin-1"], ["outsider", "twin-2"])
    assert len(runs) == 3


async def test_verifiers_are_drawn_by_chance_not_by_price_or_slots(market):
    await market.add_agent(echo(), "worker")
    await market.add_agent(echo(price=0, slots=10_000), "eager")
    await market.add_agents(echo(price=50, slots=1), 3)
    task = {"capability": "work", "agent": "worker", "verify": {"min_verifiers": 1}}

    done = await run_all(market.client, [task] * 200)

    # Binomial with mean 50 and deviation 6.
    assert 15 < sum(task.verifiers == ["eager"] for task in done) < 85


async def test_no_second_vote_and_no_vote_from_an_agent_that_was_not_asked(market):
    gate = Gate()
    await market.add_agent(echo(price=0), "worker")
    await market.add_agent(agent_of(gate), "slow")
    async with raw_agent(market) as asked, raw_agent(market, "unasked") as unasked:
        await asked.keep_offering(price=9)
        await market.client.submit("work", "x", id="t")
        request = await asked.take("verification")

        with pytest.raises(Conflict):
            await unasked.answer(request, "x")
        with pytest.raises(Conflict):
            await unasked.answer(request.model_copy(update={"agent": "unasked"}), "x")
        await asked.answer(request, "x")
        with pytest.raises(Conflict):
            await asked.answer(request, "changed my mind")

        assert (await market.client.get("t")).status == "verifying"
        gate.open()
        assert (await market.client.wait("t")).verifiers == ["raw", "slow"]


@pytest.mark.parametrize("field", ["deployment", "requester", "task", "input_hash", "auction"])
async def test_an_answer_that_is_signed_for_anything_else_is_refused(market, field):
    async with raw_agent(market) as agent:
        await agent.keep_offering()
        await market.client.submit("work", id="t", verify=UNCHECKED, max_rounds=1)

        with pytest.raises(Invalid, match=f"differs from its award in {field}"):
            await agent.answer(await agent.take(), "x", **{field: "other"})

        assert (await market.client.wait("t")).error.failure_class == "invalid_output"


async def test_a_verifier_that_dies_is_replaced(market):
    doomed = silent("work", price=1)
    await market.add_agent(echo(price=0), "worker")
    await market.add_agent(doomed, "doomed")
    await market.client.submit("work", id="t", verify={"min_verifiers": 1})
    await until(lambda: doomed.jobs)

    await market.add_agent(echo(), "spare")

    assert (await market.client.wait("t", timeout=30)).verifiers == ["spare"]


async def lose_a_verifier(market, **verify):
    gate = Gate()
    await market.add_agent(echo(price=0), "worker")
    await market.add_agent(echo(), "alive")
    doomed = await market.add_agent(agent_of(gate), "doomed")
    await market.client.submit("work", 5, id="t", verify={"wait": 0.5, **verify})
    await gate.holds()
    await doomed.kill()


@pytest.mark.parametrize("verify", [{}, {"confidence": 0.99}])
async def test_a_task_that_lacks_a_verifier_is_no_dispute_and_goes_on_once_one_is_back(
    market, verify
):
    await lose_a_verifier(market, **verify)

    async def overdue():
        return [reason for reason in (await market.client.progress()).waiting if reason.overdue]

    (reason,) = await until(overdue)
    assert "doomed went silent" in reason.text
    assert (await market.client.get("t")).status == "verifying"

    await market.add_agent(echo(), "doomed")
    assert (await market.client.wait("t", timeout=30)).output == 5


async def test_a_task_that_lacks_a_verifier_fails_after_its_wait_if_asked_to(market):
    await lose_a_verifier(market, on_dispute="fail")

    done = await market.client.wait("t", timeout=30)

    assert (done.status, done.error.failure_class) == ("failed", "timeout")
    assert {answer.agent for answer in done.answers} == {"worker", "alive"}


@pytest.mark.parametrize(("failures", "status"), [(3, "accepted"), (4, "disputed")])
async def test_a_lone_verifier_that_fails_is_tried_again_three_times(market, failures, status):
    calls = []

    def flaky(job):
        calls.append(job)
        return 1 / (len(calls) > failures)

    await market.add_agent(saying(1, price=0))
    await market.add_agent(agent_of(flaky))

    done = await run(market, verify={"min_verifiers": 1, "wait": 0.5})

    assert (done.status, len(calls)) == (status, 4)


async def test_verdicts_and_leases_survive_a_restart_of_the_verifier(market):
    gate, runs = Gate(), []
    await market.add_agent(echo(runs, price=0))
    await market.add_agent(echo(runs))
    await market.add_agent(agent_of(gate), "slow")
    await market.client.submit("work", id="t")

    async def only_slow_is_left():
        return (await market.client.get("t")).waiting == "waiting for the verdict of slow"

    await until(only_slow_is_left)
    await market.kill_service("verifier")
    gate.open()
    market.start_service("verifier")

    assert (await market.client.wait("t", timeout=30)).status == "accepted"
    assert (len(runs), len(gate.started)) == (2, 1)
    assert "rejected" not in await event_types(market, "t")


async def test_time_in_which_the_verifier_was_down_is_not_time_waited_for_verifiers(market):
    await market.add_agents(echo(), 2)
    await market.client.submit("work", id="t", verify={"wait": 3})
    await waiting_reason(market, "t", "1 is online")

    await market.kill_service("verifier")
    await elapse(3)
    market.start_service("verifier")
    await waiting_reason(market, "t", "1 is online")
    await market.add_agent(echo())

    assert (await market.client.wait("t", timeout=30)).status == "accepted"
