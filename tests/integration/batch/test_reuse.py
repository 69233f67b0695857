"""What running a file again costs, by what has changed since."""

from datetime import UTC, datetime

import pytest
from support.shortcuts import sql

from bidproof import check_receipt
from bidproof_testing import until

ROWS = ["x", "y", "z"]
EACH = {"a": 3, "b": 3, "c": 3}
MAJORITY = {"on_tie": "majority"}


@pytest.fixture
async def three(batches):
    await batches.hire("a", "b", "c")
    return batches


async def decide(market, task, output):
    async def waiting():
        return [each async for each in market.client.decisions.all(status="open", task_id=task)]

    (decision,) = await until(waiting)
    await market.client.decisions.respond_and_accept(
        decision.id, expected_revision=1, output=output
    )
    await market.reaches(task, "accepted")


async def test_nothing_a_new_name_an_empty_column_or_a_timeout_costs_no_call(three, tmp_path):
    first = await three.run([{"text": "x"}])
    assert first.calls == {"a": 1, "b": 1, "c": 1}

    again = [await three.run(), await three.run(timeout=5, priority=1, max_rounds=2)]
    three.file = three.file.rename(tmp_path / "renamed.json")
    again += [await three.run(), await three.run([{"text": "x", "notes": ""}])]

    assert [ran.calls for ran in again] == [{}] * 4
    assert all("0 new, 1 result reused" in ran.said for ran in again)
    assert {ran.submission.name for ran in again} == {first.submission.name}
    assert again[-1].column("input") == [{"text": "x", "notes": ""}]


async def test_another_policy_is_met_from_the_answers_that_are_held(batches):
    await batches.hire("a", "b")
    await batches.hire("c", wrong=["y"])
    first = await batches.run(ROWS)
    assert first.column("status") == ["accepted", "disputed", "accepted"]

    again = await batches.run(verify=MAJORITY)

    assert (again.column("output"), again.calls) == (ROWS, {})
    assert "3 again because --verify, or who may answer, has changed" in again.said
    # The two rows that were paid for are not paid again, and the third is for the first time.
    assert (first.submission.spent, again.submission.spent) == (6, 8)
    assert again.submission.counts == {"accepted": 3}
    assert (await batches.market.client.log.audit()).findings == []


@pytest.mark.parametrize(("verify", "more"), [({"min_verifiers": 3}, 1), ({"confidence": 0.9}, 0)])
async def test_among_many_agents_a_policy_asks_only_for_the_answers_that_it_lacks(
    batches, verify, more
):
    await batches.hire(*"abcdef")
    await batches.run(list("qrstuvwxyz"))

    assert sum((await batches.run(verify=verify)).calls.values()) == 10 * more


async def test_rows_that_are_added_or_edited_are_done_and_no_others(three):
    await three.run(ROWS)

    again = await three.run(["x", "edited", "z", "added"])

    assert {input for _, input in three.calls} == {"edited", "added"}
    assert again.calls == {"a": 2, "b": 2, "c": 2}
    assert again.submission.counts == {"accepted": 4}


@pytest.mark.parametrize("renamed", [False, True])
async def test_the_old_task_of_an_edited_row_is_not_done(batches, renamed, tmp_path):
    _, old, _ = await batches.send(ROWS)
    batches.file = tmp_path / ("other.json" if renamed else "rows.json")
    await batches.send(["x", "edited", "z"])

    await batches.hire("a", "b", "c")
    await batches.run()

    assert (await batches.market.client.get(old)).status == "cancelled"
    assert (await batches.run(ROWS)).column("output") == ROWS
    assert {input for _, input in batches.calls} == {"y"}


async def test_a_part_of_a_file_stops_none_of_that_file_s_rows(batches, tmp_path):
    ids = await batches.send(ROWS)
    batches.file = tmp_path / "head.json"
    await batches.send(ROWS[:2])
    await batches.send(ROWS, limit=1)

    assert {(await batches.market.client.get(id)).status for id in ids} == {"pending"}


async def test_an_agent_that_is_added_is_the_only_one_called(batches):
    await batches.hire("a", "b")
    await batches.hire("c", wrong=["y"])
    await batches.run(ROWS)
    await batches.hire("d")

    again = await batches.run()

    assert (again.column("output"), again.calls) == (ROWS, {"d": 1})
    assert "1 again because they were disputed, and the agents have changed" in again.said


async def test_an_edited_agent_is_the_only_one_called_and_an_undone_edit_is_free(batches):
    await batches.hire(*"abcde")
    rows = list("qrstuvwxyz")
    first = await batches.run(rows)
    await batches.hire("b", prompt="{!s}")

    again = await batches.run()

    assert again.calls == {"b": first.calls["b"]}
    assert f"{first.calls['b']} again because the handler of b has changed" in again.said
    assert again.submission.spent == first.submission.spent + first.calls["b"]
    await batches.hire("b")
    assert (await batches.run()).calls == {}


async def test_edited_agents_never_give_their_old_output(three):
    await three.run(ROWS)
    await three.hire("a", "b", "c", prompt="new {}")

    assert (await three.run()).column("output") == ["new x", "new y", "new z"]


async def test_an_agent_that_is_away_takes_no_result_with_it(three):
    await three.run(ROWS)
    await three._running["a"].stop()
    await three.hire("d")

    assert (await three.run()).calls == {}


async def test_an_edited_row_of_a_plan_is_done_with_what_depends_on_it(three):
    def plan(first):
        rows = {"a": (first, []), "b": ("b", ["a"]), "c": ("c", ["b", "d"]), "d": ("d", [])}
        return [
            {"id": id, "capability": "work", "input": input, "needs": needs}
            for id, (input, needs) in rows.items()
        ]

    first = await three.run(plan("1"), capability=None)
    assert first.column("task") == first.column("id") == list("abcd")

    again = await three.run(plan("2"), capability=None)

    assert again.column("output") == ["2", "2+b", "2+b+d+c", "d"]
    assert again.calls == EACH
    later = [{"capability": "work", "input": "e", "needs": ["b"]}]
    three.file = three.file.with_name("later.json")
    assert (await three.run(later, capability=None)).column("output") == ["2+b+e"]


async def test_fresh_calls_everyone_each_time_and_resumes_if_it_was_cut_short(three):
    await three.run(ROWS)
    assert [(await three.run(fresh=True)).calls for _ in range(2)] == [EACH, EACH]

    begun = await three.send(ROWS, fresh=True)
    for id in begun:
        await three.market.reaches(id, "accepted")
    resumed = await three.run(fresh=True)

    assert resumed.column("id") == begun == (await three.run()).column("id")
    assert resumed.calls == {}
    assert (await three.run(fresh=True)).calls == EACH


async def test_a_retry_calls_the_handlers_again(batches):
    await batches.hire("a", "b", "c", wrong=["x"])
    (id,) = (await batches.run(["x"])).column("id")
    batches.calls.clear()

    await batches.market.client.retry(id)
    await batches.market.client.wait(id)

    assert sorted(batches.calls) == [("a", "x"), ("b", "x"), ("c", "x")]


async def test_a_person_s_decision_outlives_every_change_until_it_is_forgotten(batches):
    await batches.hire("a", "b", "c", wrong=["y"])
    await decide(batches.market, (await batches.run(ROWS)).rows[1]["id"], "mine")
    await batches.hire("a", "b", "c", prompt="new {}")

    for change in (
        {},
        {"verify": MAJORITY},
        {"fresh": True},
        {"output_schema": {"type": "string"}},
    ):
        assert (await batches.run(**change)).column("output") == ["new x", "mine", "new z"]
        assert "y" not in {input for _, input in batches.calls}
    assert (await batches.run(output_schema={"minLength": 5})).rows[1]["output"] == "new y"
    assert (await batches.run(forget_decisions=True)).rows[1]["output"] == "new y"


async def test_a_known_answer_outlives_an_edit_of_the_agents_and_its_own_column(three):
    await three.hire("a", "b", "c", prompt="same")
    await three.run([{"n": 1, "truth": "same"}], expected_column="truth")
    await three.hire("a", "b", "c", prompt="other")

    (row,) = (await three.run([{"n": 1}])).rows
    (again,) = (await three.run([{"n": 1}])).rows

    assert (row["output"], row["basis"]) == ("same", "known")
    assert again == row


async def test_edited_agents_answer_anew_a_row_whose_known_answer_they_missed(three):
    rows = [{"n": 1, "truth": "right"}]
    await three.hire("a", "b", "c", prompt="wrong")
    (missed,) = (await three.run(rows, expected_column="truth")).rows
    await three.hire("a", "b", "c", prompt="right")

    (met,) = (await three.run(rows, expected_column="truth")).rows

    assert [row["basis"] for row in (missed, met)] == ["known", "consensus"]


async def test_a_reused_answer_is_signed_for_its_task_and_teaches_nothing_twice(three):
    async def learned():
        query = "SELECT agent, agreed_right FROM bidproof_verifier.trust_records ORDER BY 1"
        views = await three.market.client.agents()
        return await sql(three.market, query), [v.capabilities["work"].accepted for v in views]

    await three.run(ROWS)

    async def has_learned():
        return sum((await learned())[1]) == 3

    await until(has_learned)
    before = await learned()
    again = await three.run(verify=MAJORITY)

    assert await learned() == before
    log = three.market.client.log
    assert check_receipt(await log.receipt(again.rows[0]["id"]), await log.key()).failures == []


async def test_nothing_is_reused_for_another_requester_or_a_plain_task(three):
    await three.run(ROWS)

    assert (await three.run(client=await three.market.add_client("bob"))).calls == EACH
    three.calls.clear()
    await three.market.client.wait((await three.market.client.submit("work", "x")).id)
    assert len(three.calls) == 3


async def test_a_pruned_result_is_not_brought_back_by_the_agents(three):
    await three.run(ROWS)
    await three.market.client.operations.prune(datetime.now(UTC))

    again = await three.run()

    assert (again.column("output"), again.calls) == (ROWS, EACH)
    assert "3 again because their results were pruned" in again.said


async def test_agreement_tells_only_of_the_agents_as_they_are_now(batches):
    await batches.hire("a", "b", "c", wrong=["x"])
    await batches.run(["x", "y"])
    await batches.hire("a", "b", "c", prompt="new {}")

    ran = await batches.run()

    assert [(each.answers, each.agreed) for each in ran.submission.agents.values()] == [(2, 2)] * 3
