"""Live campaigns: tasks and self-reports become turns, and evidence joins them in the report."""

import pytest
from support.shortcuts import UNCHECKED, Gate, agent_of, echo, run, run_all

from bidproof import Conflict, Failure, Forbidden, Invalid, NotFound
from bidproof_testing.market import until
from bidproof_verifier.trust import Trust

LANES = [
    {"agent_id": "agent-1", "lane_id": "build", "role_id": "builder"},
    {"agent_id": "agent-2", "lane_id": "test", "role_id": "tester"},
]


def turn_in(lane, round=1):
    return {"id": "tune", "lane": lane, "round": round}


async def test_accepted_tasks_and_committed_evidence_make_a_verified_report(market):
    await market.add_agents(echo())
    campaign = market.client.campaign("tune")
    await campaign.create(
        lanes=LANES,
        baseline_metric=0.5,
        required_full_participation_round_count=2,
        required_holdout_improvement_count=2,
    )
    todo = {"todo_id": "next", "target_agent_id": "agent-2", "raw_log": "private"}
    for round, holdout in ((2, 0.7), (1, 0.6)):
        assert not (await campaign.report()).verified
        output = {"holdout_metric": holdout, "successor_todos": [todo], "log": "/var/run.log"}
        await run(market, output, id=f"b{round}", agent="agent-1", campaign=turn_in("build", round))
        await run(market, {"dev_metric": 1}, agent="agent-2", campaign=turn_in("test", round))
    report = await campaign.report()
    assert (report.verified, report.full_rounds) == (True, [1, 2])
    assert (report.holdout_metrics, report.dev_metrics) == ([0.6, 0.7], [1, 1])
    assert [(t.role_id, t.basis) for t in report.turns[:2]] == [
        ("builder", "consensus"),
        ("tester", "consensus"),
    ]
    assert [todo.source_todo_id for todo in report.successor_todos] == ["b1", "b2"]
    assert b"private" not in report.to_json() and b"run.log" not in report.to_json()

    payloads = {
        2: {"holdout_metric": 0.4, "protected_scope_clean": True, "result_status": "refuted"},
        1: {"holdout_metric": 0.8, "protected_scope_clean": False, "result_status": "supported"},
    }
    prepared = await campaign.evidence.prepare(
        {"source_evidence_id": f"e{9 - n}", "event_index": n, "hypothesis": "h", "payload": payload}
        for n, payload in payloads.items()
    )
    assert await campaign.report() == report
    await campaign.evidence.commit(prepared)
    report = await campaign.report()
    assert (report.holdout_metrics, report.dev_metrics) == ([0.8, 0.4], [1, 1])
    assert (report.result_status, report.protected_scope_clean) == ("refuted", False)
    assert (report.evidence_event_count, report.verified) == (2, False)


async def test_a_result_is_in_no_report_until_it_is_accepted(market):
    gate = Gate()
    await market.add_agent(echo())
    await market.add_agent(agent_of(gate))
    campaign = market.client.campaign("tune")
    await campaign.create(lanes=LANES)
    terms = {"agent": "agent-1", "verify": {"min_verifiers": 1}}
    for id in ("kept", "dropped"):
        await market.client.submit(
            "work", {"dev_metric": 0.9}, id=id, campaign=turn_in("test"), **terms
        )
    await gate.holds(2)
    assert (await campaign.report()).turns == []
    await market.client.cancel("dropped")
    await market.kill_service("ledger")
    market.start_service("ledger")
    gate.open()
    await market.client.wait("kept", 60)
    report = await campaign.report()
    assert [(t.completion_status, t.dev_metric) for t in report.turns] == [
        ("done", 0.9),
        ("cancelled", None),
    ]
    assert report.turns_by_agent == {"agent-1": 1, "agent-2": 0}, "the lane's agent did nothing"


async def test_a_new_revision_supersedes_its_turn_and_an_unfit_output_stays_accepted(market):
    outputs = []

    def handler(job):
        if not outputs:
            raise Failure("not yet")
        return outputs[0]

    await market.add_agent(agent_of(handler))
    campaign = market.client.campaign("tune")
    await campaign.create()
    await run(market, id="t", campaign=turn_in("any"), verify=UNCHECKED, max_rounds=1)
    (failed,) = (await campaign.report()).turns
    assert (failed.completion_status, failed.completed) == ("failed", False)

    todos = [{"todo_id": "/etc/app/key"}, {"todo_id": "fine"}]
    outputs.append({"dev_metric": "high", "holdout_metric": 0.7, "successor_todos": todos})
    await market.client.retry("t")
    assert (await market.client.wait("t", 60)).status == "accepted"
    report = await campaign.report()
    (turn,) = report.turns
    assert (turn.completed, turn.basis, turn.holdout_metric) == (True, "unverified", 0.7)
    assert [reason.split()[0] for reason in turn.left_out] == ["dev_metric", "successor_todos[0]"]
    assert [todo.todo_id for todo in report.successor_todos] == ["fine"]
    assert report.agents == ["agent-1"]


async def test_a_task_must_name_a_declared_lane_and_a_plan_cannot_change(market):
    client, campaign = market.client, market.client.campaign("tune")
    with pytest.raises(NotFound, match="does not exist"):
        await client.submit("work", campaign=turn_in("build"))
    assert await campaign.create(lanes=LANES) == await campaign.create(lanes=LANES)
    with pytest.raises(Conflict, match="cannot change"):
        await campaign.create(lanes=LANES, baseline_metric=0)
    with pytest.raises(Invalid, match="absolute path"):
        await client.submit("work", id="/home/me/row", campaign=turn_in("build"))
    with pytest.raises(Invalid, match="absolute path"):
        await client.campaign("other").create(lanes=[LANES[0] | {"role_id": "/opt/role"}])
    for count in (1, 600):
        tasks = [{"capability": "work", "campaign": turn_in("build")} for _ in range(count)]
        with pytest.raises(NotFound, match="lane 'typo'"):
            await client.submit_many([*tasks, {"capability": "work", "campaign": turn_in("typo")}])
    assert [task async for task in client.tasks()] == []


async def test_an_agent_reports_only_its_own_turns_and_reads_no_report(market):
    lab, rival = await market.add_client("lab"), await market.add_client("rival")
    agent, stranger = [await market.add_client(name, "agent") for name in ("agent-1", "eve")]
    await lab.campaign("tune").create(lanes=LANES)
    await rival.campaign("tune").create()
    own = agent.campaign("lab/tune")
    turn = {"id": "once", "selected_todo_id": "t", "successor_todos": [{"todo_id": "u"}]}
    await own.report_turn("build", 1, dev_metric=0.6, **turn)
    await own.report_turn("build", 1, dev_metric=0.6, **turn)
    for attempt, error in (
        (own.report_turn("build", 1, dev_metric=0.9, **turn), Conflict),
        (own.report_turn("build", 2, selected_action="read /etc/passwd"), Invalid),
        (own.report_turn("test", 1), Forbidden),
        (lab.campaign("tune").report_turn("build", 1), Forbidden),
        (stranger.campaign("lab/tune").report_turn("build", 1), NotFound),
        (own.report(), Forbidden),
        (rival.campaign("lab/tune").report(), NotFound),
        (agent.campaign("mine").create(), Forbidden),
    ):
        with pytest.raises(error):
            await attempt
    report = await market.client.campaign("lab/tune").report()
    assert [(t.self_reported, t.completed, t.dev_metric) for t in report.turns] == [
        (True, True, 0.6)
    ]
    assert report.successor_todos[0].source_todo_id == "t"
    for client, names in (
        (market.client, ["lab/tune", "rival/tune"]),
        (rival, ["rival/tune"]),
        (agent, ["lab/tune"]),
        (stranger, []),
    ):
        assert [campaign.name async for campaign in client.campaigns()] == names


async def test_a_correction_replaces_the_turns_metric_and_its_agent(market, monkeypatch):
    monkeypatch.setattr(Trust, "wants_audit", lambda *_: False)
    lying = []
    liar = agent_of(lambda job: {"dev_metric": 1000} if lying else job.input, price=0)
    await market.add_agent(liar, "liar")
    await market.add_agents(echo(price=5), 3)
    terms = {"capability": "work", "verify": {"confidence": 0.99}, "agent": "liar"}
    for step in range(30):
        known = [{"dev_metric": step + n / 100} for n in range(50)]
        done = await run_all(market.client, [{"input": k, "expected": k, **terms} for k in known])
        if all(task.basis == "reputation" for task in done):
            break
    campaign = market.client.campaign("tune")
    await campaign.create()
    lying.append(True)
    await run(market, {"dev_metric": 0.5}, campaign=turn_in("any"), **terms)
    (lie,) = (await campaign.report()).turns
    assert (lie.agent_id, lie.dev_metric) == ("liar", 1000)

    trap = {"dev_metric": -1}
    await run(market, trap, expected=trap, **terms | {"agent": None})

    async def corrected():
        return (await campaign.report()).dev_metrics == [0.5]

    await until(corrected, timeout=60)
    (turn,) = (await campaign.report()).turns
    assert turn.completed and turn.agent_id != "liar"
