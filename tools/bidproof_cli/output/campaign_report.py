"""A campaign's report, for a person to read."""

from bidproof.campaigns.report import CampaignReport, ReportedTurn
from bidproof.common.table import aligned
from bidproof.wording.campaigns import doubts, summary, turn_notes, verdict
from bidproof_cli.output.terminal import table_below

_LANES = ("LANE", "AGENT", "ROLE")
_TURNS = ("ROUND", "AGENT", "LANE", "WORK", "COMPLETED", "DEV", "HOLDOUT", "NOTE")
_TODOS = ("SUCCESSOR TODO", "AGENT", "ROLE", "FROM", "KIND")


def describe(report: CampaignReport) -> list[str]:
    lanes = [(lane.lane_id, lane.agent_id, lane.role_id) for lane in report.lanes]
    todos = [
        (t.todo_id, t.target_agent_id, t.target_role_id, t.source_todo_id, t.action_kind)
        for t in report.successor_todos
    ]
    return [
        verdict(report),
        *(f"But {doubt}." for doubt in doubts(report) if report.verified),
        *aligned(list(summary(report).items())),
        *table_below(_LANES, lanes),
        *table_below(_TURNS, [_turn(turn) for turn in report.turns]),
        *table_below(_TODOS, todos),
    ]


def _turn(turn: ReportedTurn) -> tuple[object, ...]:
    return (
        turn.round,
        turn.agent_id,
        turn.lane_id,
        turn.selected_todo_id or turn.selected_action,
        "yes" if turn.completed else "no",
        turn.dev_metric,
        turn.holdout_metric,
        turn_notes(turn),
    )
