"""Turns: tasks that name a campaign, and what agents report of themselves."""

from collections.abc import Iterable, Mapping

from bidproof.campaigns.plan import full_name
from bidproof.campaigns.requests import ReportTurn
from bidproof.errors import Conflict, Forbidden, NotFound
from bidproof.market.messages import SignedAnswer
from bidproof.protocol.campaign_turns import TurnOf
from bidproof.protocol.replies import Done
from bidproof.runtime.core.step import Request, Step
from bidproof_ledger.campaigns.rules import create
from bidproof_ledger.campaigns.rules.findings import findings_in
from bidproof_ledger.campaigns.state import (
    CampaignRow,
    CampaignTask,
    FindingsRow,
    OwnTurnRow,
    own_turn_key,
)
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.state import LedgerState


def check_lanes(
    campaigns: Mapping[str, CampaignRow], requester: str, turns: Iterable[TurnOf | None]
) -> None:
    """Refuse tasks that name a campaign or a lane that their requester has not declared."""
    for id, lane in sorted({(turn.id, turn.lane) for turn in turns if turn}):
        if not (campaign := campaigns.get(full_name(requester, id))):
            raise NotFound(
                f"a task names the campaign {id!r}, which does not exist; create it",
                reason="unknown_campaign",
                about=id,
            )
        if (lanes := campaign.plan.lanes) and all(known.lane_id != lane for known in lanes):
            raise NotFound(
                f"a task names the lane {lane!r}, which the campaign {id!r} lacks",
                reason="unknown_lane",
                about=lane,
            )


def note_task(state: LedgerState, task: TaskRecord) -> None:
    if turn := task.terms.campaign:
        campaign = full_name(task.requester, turn.id)
        row = CampaignTask(campaign, task.number, turn.lane, turn.round, task.terms.agent)
        state.campaigns.tasks.add(row)


def note_answer(state: LedgerState, task: TaskRecord, answer: SignedAnswer) -> None:
    """Any answer may become the result, by a later round or a correction."""
    if task.terms.campaign and answer.kind != "review":
        found = findings_in(answer.output, task.terms.verify)
        state.campaigns.findings.add(FindingsRow(task.number, answer.work, *found))


def on_report_turn(state: LedgerState, step: Step, request: Request[ReportTurn]) -> Done:
    campaign = create.campaign_of(state, request)
    agent, turn = request.sender.name, request.body.turn
    if not any((lane.agent_id, lane.lane_id) == (agent, turn.lane) for lane in campaign.plan.lanes):
        raise Forbidden(f"{agent} has no lane {turn.lane!r}, and may report only its own turns")
    key = own_turn_key(campaign.name, agent, turn)
    if not (known := state.campaigns.own_turns.get(key)):
        after_task = state.counters["tasks"].value if "tasks" in state.counters else 0
        row = OwnTurnRow(key, campaign.name, agent, turn, after_task, state.count("own_turns"))
        state.campaigns.own_turns.put(row)
    elif known.turn != turn:
        raise Conflict(
            f"the id {turn.id!r} is taken by a turn with other content",
            reason="id_taken",
            about=turn.id,
        )
    return Done()
