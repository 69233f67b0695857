"""The report on a campaign: who took part, whether the metric improved, and if that is enough."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import not_
from typing import Literal

from pydantic import Field

from bidproof.campaigns.record import (
    CampaignRecord,
    Declared,
    IntegratedEvidence,
    Lane,
    SuccessorTodo,
    Turn,
)

__all__ = ["CampaignRecord", "CampaignReport", "ReportedTurn", "report"]


class ReportedTurn(Declared):
    agent_id: str
    lane_id: str | None
    role_id: str | None
    round: int | None
    selected_todo_id: str | None
    selected_action: str | None
    executed: bool
    completion_status: str | None
    completed: bool
    dev_metric: float | None
    holdout_metric: float | None
    self_reported: bool
    basis: str | None
    left_out: list[str]
    flagged: bool = Field(False, exclude_if=not_)


class Participation(Declared):
    agents: list[str]
    lane_count: int
    completed_turns: int
    turns_by_agent: dict[str, int]
    rounds: list[int]
    full_rounds: list[int]
    async_full_round_count: int
    full_round_count: int
    count_basis: Literal["synchronous_and_asynchronous", "asynchronous_role_cycle"]
    every_round_full: bool
    multi_round: bool
    shortfall_by_agent: dict[str, int]
    participation_met: bool | None


class Progress(Declared):
    baseline_metric: float | None
    lower_is_better: bool
    dev_metric: float | None
    holdout_metric: float | None
    dev_metrics: list[float]
    holdout_metrics: list[float]
    dev_beats_baseline: bool | None
    holdout_beats_baseline: bool | None
    holdout_improvements: int | None
    holdout_records: int | None
    improvements_met: bool | None


class CampaignReport(Progress, Participation):
    """Safe to publish. A `None` means that there was nothing to judge, or to judge by."""

    evidence_event_count: int
    result_status: str | None
    protected_scope_clean: bool | None
    successor_count: int
    verified: bool
    lanes: list[Lane]
    turns: list[ReportedTurn]
    successor_todos: list[SuccessorTodo]


def report(record: CampaignRecord) -> CampaignReport:
    """Work out who took part in a campaign, and whether its metric improved, with no server.

    The result's `verified` is true if the record states at least one requirement, and all are met.
    For a campaign that runs in a market, use `client.campaign(id).report()`.
    """
    evidence = record.integrated_evidence or IntegratedEvidence()
    lanes = _distinct_lanes(record.expected_lanes or record.lane_outcomes)
    successors = record.role_declared_successor_todos or []
    participation = _participation(record, lanes)
    progress = _progress(record, evidence)
    judged = {participation.participation_met, progress.improvements_met} - {None}
    return CampaignReport(
        **dict(participation),
        **dict(progress),
        evidence_event_count=evidence.event_count,
        result_status=evidence.result_status,
        protected_scope_clean=evidence.protected_scope_clean,
        successor_count=len(successors),
        verified=judged == {True},
        lanes=lanes,
        turns=[ReportedTurn.model_validate(t, from_attributes=True) for t in record.lane_outcomes],
        successor_todos=successors,
    )


def _distinct_lanes(places: Sequence[Lane]) -> list[Lane]:
    lanes = (Lane(agent_id=p.agent_id, lane_id=p.lane_id, role_id=p.role_id) for p in places)
    return list(dict.fromkeys(lanes))


def _participation(record: CampaignRecord, lanes: list[Lane]) -> Participation:
    agents = sorted({lane.agent_id for lane in lanes})
    completed = [turn for turn in record.lane_outcomes if turn.completed]
    turns_of = Counter(turn.agent_id for turn in completed)
    attended = {(turn.agent_id, turn.round) for turn in completed}
    rounds = _rounds(record.lane_outcomes)
    full_rounds = [n for n in rounds if all((agent, n) in attended for agent in agents)]
    # An agent completes a turn in each full round, so this is never the smaller count.
    count = min((turns_of[agent] for agent in agents), default=0)
    required = record.required_full_participation_round_count
    shortfalls = {agent: (required or 0) - turns_of[agent] for agent in agents}
    return Participation(
        agents=agents,
        lane_count=len(lanes),
        completed_turns=len(completed),
        turns_by_agent={agent: turns_of[agent] for agent in agents},
        rounds=rounds,
        full_rounds=full_rounds,
        async_full_round_count=count,
        full_round_count=count,
        count_basis=(
            "asynchronous_role_cycle"
            if count > len(full_rounds)
            else "synchronous_and_asynchronous"
        ),
        every_round_full=bool(rounds) and full_rounds == rounds,
        multi_round=max(len(rounds), count) > 1,
        shortfall_by_agent={agent: short for agent, short in shortfalls.items() if short > 0},
        participation_met=_meets(count, required),
    )


def _rounds(turns: list[Turn]) -> list[int]:
    return sorted({turn.round for turn in turns if turn.executed and turn.round is not None})


def _progress(record: CampaignRecord, evidence: IntegratedEvidence) -> Progress:
    turns = record.lane_outcomes
    dev, devs = _latest_and_series(
        evidence.dev_metric, evidence.dev_metric_sequence, [turn.dev_metric for turn in turns]
    )
    holdout, holdouts = _latest_and_series(
        evidence.holdout_metric,
        evidence.holdout_metric_sequence,
        [turn.holdout_metric for turn in turns],
    )
    baseline = record.baseline_metric
    sign = -1 if record.lower_is_better else 1

    def beats_baseline(value: float | None) -> bool | None:
        return None if value is None or baseline is None else sign * value > sign * baseline

    rises = records = None
    if baseline is not None:
        scores = [sign * value for value in (baseline, *holdouts)]
        rises, records = _rises(scores), _rises(list(accumulate(scores, max)))
    stated = evidence.holdout_improvement_count
    improvements = rises if stated is None else stated
    return Progress(
        baseline_metric=baseline,
        lower_is_better=record.lower_is_better,
        dev_metric=dev,
        holdout_metric=holdout,
        dev_metrics=devs,
        holdout_metrics=holdouts,
        dev_beats_baseline=beats_baseline(dev),
        holdout_beats_baseline=beats_baseline(holdout),
        holdout_improvements=improvements,
        holdout_records=records,
        improvements_met=_meets(improvements or 0, record.required_holdout_improvement_count),
    )


def _latest_and_series(
    stated: float | None, stated_series: list[float], of_turns: list[float | None]
) -> tuple[float | None, list[float]]:
    series = stated_series or [value for value in of_turns if value is not None]
    if stated is not None:
        return stated, series or [stated]
    return (series[-1] if series else None), series


def _rises(scores: list[float]) -> int:
    return sum(after > before for before, after in pairwise(scores))


def _meets(count: int, required: int | None) -> bool | None:
    return None if required is None else count >= required
