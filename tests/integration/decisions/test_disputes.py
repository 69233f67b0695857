"""A disputed task becomes a decision, and the decision settles it."""

import pytest
from support.decisions import FIRST, reaches
from support.shortcuts import run_all, saying, sql

from bidproof import Conflict, Invalid, check_receipt
from bidproof_testing.market import until


async def disputes(market, ids, **terms):
    """Three agents split two to one on each task. Returns the id of each one's decision."""
    for name, output in {"a": {"n": 1}, "b": {"n": 1}, "c": {"n": 2}}.items():
        await market.add_agent(saying(output), name)
    tasks = [{"id": id, "capability": "work", "input": id, **terms} for id in ids]
    assert {task.status for task in await run_all(market.client, tasks)} == {"disputed"}

    async def opened():
        found = {d.task_id: d.id async for d in market.client.decisions.all()}
        return len(found) == len(ids) and found

    return await until(opened)


async def test_each_kind_of_choice_settles_its_task(market):
    decisions = market.client.decisions
    names = ["chosen", "typed", "fail", "retry", "cancelled"]
    ids = await disputes(market, names, output_schema={"type": "object"})
    decision = await decisions.get(ids["chosen"])
    assert [option.id for option in decision.options] == ["result-1", "result-2", "retry", "fail"]
    assert [(sorted(r.agents), r.output) for r in decision.dispute.results] == [
        (["a", "b"], {"n": 1}),
        (["c"], {"n": 2}),
    ]
    with pytest.raises(Conflict, match="options"):
        await decisions.patch(decision.id, options=[], reason="tidy", **FIRST)
    with pytest.raises(Conflict, match="executed or verified"):
        await decisions.bind(decision.id, consultant="c", thread_id="t", **FIRST)
    with pytest.raises(Conflict, match="text alone"):
        await decisions.respond_and_accept(decision.id, text="hm", **FIRST)
    with pytest.raises(Invalid, match="output_schema"):
        await decisions.respond(decision.id, output=None, **FIRST)

    await decisions.respond(decision.id, option_id="result-2", **FIRST)
    assert (await market.client.get("chosen")).status == "disputed"
    await decisions.review(decision.id, verdict="accept", reason="counted", **FIRST)
    await decisions.respond_and_accept(ids["typed"], output={"n": 3}, **FIRST)
    await decisions.respond_and_accept(ids["retry"], option_id="retry", **FIRST)
    await decisions.respond_and_accept(ids["fail"], option_id="fail", **FIRST)
    await market.client.cancel("cancelled")

    for id, n in {"chosen": 2, "typed": 3}.items():
        task = await market.reaches(id, "accepted")
        assert (task.basis, task.output) == ("decision", {"n": n})
    await market.reaches("fail", "failed")
    assert (await market.client.get("retry")).revision == 2
    await reaches(market, ids["cancelled"], "withdrawn")
    assert (await decisions.get(ids["retry"])).status == "accepted"
    with pytest.raises(Conflict, match="settled"):
        await decisions.patch(decision.id, title="Again", reason="redo", **FIRST)
    with pytest.raises(Conflict, match="withdrawn"):
        await decisions.respond(ids["cancelled"], option_id="fail", **FIRST)
    for service in ("ledger", "decisions", "verifier"):
        assert await sql(market, f"SELECT reason FROM bidproof_{service}.set_aside") == []


async def test_the_leading_answer_is_accepted_for_a_selection_except_where_it_may_not_be(market):
    decisions = market.client.decisions
    ids = await disputes(market, ["plain", "guarded", "stale"])
    await decisions.patch(ids["guarded"], requires_authorization=True, reason="costly", **FIRST)
    selection = {ids["plain"]: 1, ids["guarded"]: 2, ids["stale"]: 2, "none": 1}

    done = await decisions.accept_leading(selection, idempotency_key="k")

    assert done.accepted == [ids["plain"]]
    assert [problem.code for problem in done.refused.values()] == [*["conflict"] * 2, "not_found"]
    assert await decisions.accept_leading(selection, idempotency_key="k") == done
    assert (await market.reaches("plain", "accepted")).output == {"n": 1}
    assert (await decisions.get(ids["plain"])).review.in_bulk
    assert (await decisions.get(ids["guarded"])).response is None


async def test_a_decision_is_logged_paid_and_learned_from(market):
    decisions, log = market.client.decisions, market.client.log
    ids = await disputes(market, ["chosen", "typed", "bulk"])

    async def known_to_be_right():
        agents = {agent.principal.name: agent for agent in await market.client.agents()}
        a, c = (agents[name].capabilities["work"].reliability for name in "ac")
        return a and c and c.mean > a.mean

    await decisions.accept_leading({ids["bulk"]: 1})
    await market.reaches("bulk", "accepted")
    await decisions.respond_and_accept(ids["chosen"], option_id="result-2", **FIRST)
    await decisions.respond_and_accept(ids["typed"], output={"n": 3}, **FIRST)

    await until(known_to_be_right)
    for id, cost in {"chosen": 1, "typed": 0, "bulk": 2}.items():
        assert (await market.reaches(id, "accepted")).cost == cost
        checked = check_receipt(await log.receipt(id), await log.key())
        assert (checked.failures, "a person" in checked.not_recomputed[0]) == ([], True)

    async def all_logged():
        return (
            len(await sql(market, "SELECT 1 FROM bidproof_ledger.log WHERE kind = 'decision'")) == 3
        )

    await until(all_logged)
    assert (await log.audit()).findings == []


async def test_a_consultant_that_was_shown_the_answers_never_runs_or_checks_the_task(market):
    decisions, runs = market.client.decisions, []
    (id,) = (await disputes(market, ["t"])).values()
    await market.add_agent(saying({"n": 1}, runs, price=0), "sage")
    await decisions.bind(id, consultant="sage", thread_id="thread", **FIRST)

    await decisions.respond_and_accept(id, option_id="retry", **FIRST)

    async def disputed_again():
        task = await market.client.get("t")
        return (task.revision, task.status) == (2, "disputed")

    await until(disputed_again)
    assert runs == []


async def test_a_dispute_is_withdrawn_when_its_task_moves_on_without_a_decision(market):
    ids = await disputes(market, ["retried", "swept"], submission="batch")

    await market.client.retry("retried")
    await reaches(market, ids["retried"], "withdrawn")
    assert (await market.client.decisions.get(ids["swept"])).status == "open"
    await market.client.submission("batch").cancel()

    await reaches(market, ids["swept"], "withdrawn")
