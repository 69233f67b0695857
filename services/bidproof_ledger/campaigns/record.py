"""Gathers a live campaign's turns and evidence into the record that a report is made from."""

import json
from typing import Any, NamedTuple

from bidproof.campaigns.plan import Findings, OwnTurn
from bidproof.campaigns.record import CampaignRecord, IntegratedEvidence, Lane, SuccessorTodo, Turn
from bidproof.protocol.json_values import sha256
from bidproof.protocol.publishable import publishable
from bidproof.runtime.definition import RowReader
from bidproof_ledger.campaigns.sql import SQL
from bidproof_ledger.campaigns.state import CampaignRow, Measures


class _Placed(NamedTuple):
    # By round, then as submitted or reported: how long a task took must not change a count.
    order: tuple[int, int, int]
    turn: Turn
    findings: Findings


async def live_record(reader: RowReader, campaign: CampaignRow) -> CampaignRecord:
    plan = campaign.plan
    tasks = await reader.fetch(SQL["task_turns"], campaign.name)
    own = await reader.fetch(SQL["own_turns_of"], campaign.name)
    measures = await reader.fetch(SQL["measures_of"], campaign.name, campaign.count)
    roles = {lane.lane_id: lane.role_id for lane in plan.lanes}
    usual_agents = {row["lane"]: row["agent"] for row in tasks if row["agent"]}
    usual_agents |= {lane.lane_id: lane.agent_id for lane in plan.lanes}
    placed = [_of_task(row, roles, usual_agents) for row in tasks]
    placed += [_of_agent(row, roles) for row in own]
    placed.sort(key=lambda each: each.order)
    return CampaignRecord(
        **plan.model_dump(exclude={"id", "lanes"}),
        expected_lanes=[Lane(**dict(lane)) for lane in plan.lanes],
        lane_outcomes=[each.turn for each in placed],
        role_declared_successor_todos=[todo for each in placed for todo in _successors(each)],
        integrated_evidence=_integrate(
            campaign.count, [Measures.from_json(m) for (m,) in measures]
        ),
    )


def _of_task(row: Any, roles: dict[str, str | None], usual_agents: dict[str, str]) -> _Placed:
    """The turn is that of the agent that did the work. One that nobody took is its lane's."""
    lane, accepted = row["lane"], row["status"] == "accepted"
    findings = Findings.from_json(row["findings"] or "{}")
    turn = Turn(
        agent_id=_shown(row["agent"] or usual_agents.get(lane, lane)),
        lane_id=lane,
        role_id=roles.get(lane),
        round=row["round"],
        selected_todo_id=row["id"],
        selected_action=row["capability"],
        executed=accepted,
        completion_status="done" if accepted else row["status"],
        dev_metric=findings.dev_metric,
        holdout_metric=findings.holdout_metric,
        basis=row["basis"],
        flagged=row["flagged"],
        left_out=json.loads(row["left_out"] or "[]"),
    )
    return _Placed((row["round"], row["task"], 0), turn, findings)


def _shown(agent: str) -> str:
    """A name that is valid for a principal can still have the shape of a credential."""
    try:
        return publishable(agent)
    except ValueError:
        return f"agent-{sha256(agent.encode())[:12]}"


def _of_agent(row: Any, roles: dict[str, str | None]) -> _Placed:
    said = OwnTurn.from_json(row["turn"])
    turn = Turn(
        **said.model_dump(exclude={"id", "lane", "successor_todos"}),
        agent_id=row["agent"],
        lane_id=said.lane,
        role_id=roles[said.lane],
        self_reported=True,
    )
    return _Placed((said.round, row["after_task"], row["number"]), turn, said)


def _successors(placed: _Placed) -> list[SuccessorTodo]:
    source = {"source_todo_id": placed.turn.selected_todo_id}
    return [
        SuccessorTodo(**source | todo.model_dump(exclude_none=True))
        for todo in placed.findings.successor_todos
    ]


def _integrate(count: int, measures: list[Measures]) -> IntegratedEvidence:
    def stated(field: str) -> list[Any]:
        return [value for each in measures if (value := getattr(each, field)) is not None]

    statuses, clean = stated("result_status"), stated("protected_scope_clean")
    return IntegratedEvidence(
        evidence_event_count=count,
        dev_metric_sequence=stated("dev_metric"),
        holdout_metric_sequence=stated("holdout_metric"),
        result_status=statuses[-1] if statuses else None,
        # A later clean run does not undo a breach.
        protected_scope_clean=all(clean) if clean else None,
    )
