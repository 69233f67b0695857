"""A campaign's verdict, and what speaks against it."""

from collections.abc import Sequence

from bidproof.campaigns.report import CampaignReport, ReportedTurn
from bidproof.common.text import counted
from bidproof.wording.numbers import figure

# A result's status is free text, so any other word is pointed out.
_FAVOURABLE = {"accepted", "confirmed", "improved", "passed", "supported", "verified"}


def verdict(report: CampaignReport) -> str:
    if report.verified:
        return "VERIFIED: every requirement is met."
    requirements = {
        "full rounds": report.participation_met,
        "holdout improvements": report.improvements_met,
    }
    if unmet := [name for name, met in requirements.items() if met is False]:
        return f"NOT VERIFIED: too few {' and '.join(unmet)}."
    return "NOT VERIFIED: the campaign has no requirement."


def doubts(report: CampaignReport) -> list[str]:
    """What speaks against a campaign, though none of its requirements asks about it."""
    completed = [turn for turn in report.turns if turn.completed]
    unchecked = {
        "unverified": sum(turn.basis == "unverified" for turn in completed),
        "self-reported": sum(turn.self_reported for turn in completed),
        "flagged": sum(turn.flagged for turn in completed),
    }
    beats = {"dev": report.dev_beats_baseline, "holdout": report.holdout_beats_baseline}
    found = []
    if report.result_status and report.result_status.lower() not in _FAVOURABLE:
        found.append(f"the evidence gives its result as {report.result_status}")
    if report.protected_scope_clean is False:
        found.append("the protected scope is not clean")
    found += [
        f"the {name} metric does not beat the baseline" for name in beats if beats[name] is False
    ]
    for word, count in unchecked.items():
        if count:
            found.append(f"{counted(count, 'turn')} {'is' if count == 1 else 'are'} {word}")
    return found


def summary(report: CampaignReport) -> dict[str, str]:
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
    return {label: ", ".join(str(p) for p in said if p) for label, said in parts.items()}


def turn_notes(turn: ReportedTurn) -> str:
    notes = (
        turn.completion_status,
        "self-reported" if turn.self_reported else turn.basis,
        "flagged" * turn.flagged,
        *(f"left out: {part}" for part in turn.left_out),
    )
    return ", ".join(filter(None, notes))


def _metric(value: float | None, beats_baseline: bool | None) -> list[str]:
    comparison = {True: "beats the baseline", False: "does not beat the baseline", None: ""}
    return [_number(value), comparison[beats_baseline]]


def _number(value: float | None) -> str:
    return "none" if value is None else figure(value)


def _count(count: int | None, noun: str) -> str:
    return "" if count is None else counted(count, noun)
