"""A campaign's report, for a person to read."""

from collections.abc import Sequence

from bidproof.campaigns.report import CampaignReport, ReportedTurn
from bidproof.common.table import aligned
from bidproof.common.text import counted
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
        _verdict(report),
        *aligned(_summary(report)),
        *table_below(_LANES, lanes),
        *table_below(_TURNS, [_turn(turn) for turn in report.turns]),
        *table_below(_TODOS, todos),
    ]


def _verdict(report: CampaignReport) -> str:
    if report.verified:
        return "VERIFIED: every requirement is met."
    requirements = {
        "full rounds": report.participation_met,
        "holdout improvements": report.improvements_met,
    }
    if unmet := [name for name, met in requirements.items() if met is False]:
        return f"NOT VERIFIED: too few {' and '.join(unmet)}."
    return "NOT VERIFIED: the campaign has no requirement."


def _summary(report: CampaignReport) -> list[tuple[str, str]]:
    own = sum(turn.self_reported for turn in report.turns)
    asynchronous = report.count_basis == "asynchronous_role_cycle"
    shortfalls = report.shortfall_by_agent.items()
    clean = report.protected_scope_clean
    parts: dict[str, Sequence[object]] = {
        "turns": [
            f"{report.completed_turns:,} of {len(report.turns):,} completed",
            own and f"{own:,} self-reported",
        ],
        "full rounds": [
            f"{report.full_round_count:,}",
            asynchronous and f"counted asynchronously ({len(report.full_rounds):,} in step)",
            *(f"{agent} is {counted(short, 'turn')} short" for agent, short in shortfalls),
        ],
        "baseline": [
            _number(report.baseline_metric),
            f"{'lower' if report.lower_is_better else 'higher'} is better",
        ],
        "dev": _metric(report.dev_metric, report.dev_beats_baseline),
        "holdout": [
            *_metric(report.holdout_metric, report.holdout_beats_baseline),
            _count(report.holdout_improvements, "improvement"),
            _count(report.holdout_records, "new best"),
        ],
        "evidence": [
            counted(report.evidence_event_count, "event"),
            report.result_status,
            clean is not None and f"protected scope {'clean' if clean else 'NOT clean'}",
        ],
    }
    return [(label, ", ".join(str(p) for p in said if p)) for label, said in parts.items()]


def _metric(value: float | None, beats_baseline: bool | None) -> list[str]:
    comparison = {True: "beats the baseline", False: "does not beat the baseline", None: ""}
    return [_number(value), comparison[beats_baseline]]


def _number(value: float | None) -> str:
    return "none" if value is None else str(value)


def _count(count: int | None, noun: str) -> str:
    return "" if count is None else counted(count, noun)


def _turn(turn: ReportedTurn) -> tuple[object, ...]:
    notes = (
        turn.completion_status,
        "self-reported" if turn.self_reported else turn.basis,
        *(f"left out: {part}" for part in turn.left_out),
    )
    return (
        turn.round,
        turn.agent_id,
        turn.lane_id,
        turn.selected_todo_id or turn.selected_action,
        "yes" if turn.completed else "no",
        turn.dev_metric,
        turn.holdout_metric,
        ", ".join(filter(None, notes)),
    )
