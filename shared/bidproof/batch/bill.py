"""A submission's limits and what it has used, in words."""

from collections.abc import Mapping
from typing import Any

from bidproof.common.table import aligned
from bidproof.common.text import counted
from bidproof.errors import Invalid
from bidproof.protocol.submissions import Limits, SubmissionView
from bidproof.protocol.tasks import SETTLED

LIMIT_OPTIONS = {"budget": "--budget", "max_runs": "--max-runs", "max_tokens": "--max-tokens"}


def limits_given(options: dict[str, Any]) -> dict[str, int | bool | None]:
    """The arguments of `Submission.limit` that these options stand for."""
    limits: dict[str, int | bool | None] = {}
    for name, option in LIMIT_OPTIONS.items():
        if (given := options.get(name)) is None:
            continue
        try:
            limits[name] = None if given.lower() == "none" else int(given)
            Limits.from_python(limits)
        except (ValueError, Invalid):
            raise Invalid(
                f"{option} is {given!r}; give a whole number from 0 to 10^15, or none for no limit"
            ) from None
    if options.get("stop_early") is not None:
        limits["stop_early"] = options["stop_early"]
    return limits


def usage(view: SubmissionView) -> dict[str, tuple[int, int | None]]:
    """What is used and what is allowed, by unit."""
    return {
        "credit": (view.spent, view.limits.budget),
        "run": (view.runs, view.limits.max_runs),
        "token": (view.tokens, view.limits.max_tokens),
    }


def limits_of(view: SubmissionView) -> list[str]:
    return [
        counted(limit, unit) + (f" ({used:,} used)" if used else "")
        for unit, (used, limit) in usage(view).items()
        if limit is not None
    ]


def unfinished(counts: Mapping[str, int]) -> int:
    return sum(count for status, count in counts.items() if status not in SETTLED)


def standing(view: SubmissionView) -> list[str]:
    """A submission's tasks, what they have used, and why it has stopped if it has."""
    counts = ", ".join(f"{count:,} {status}" for status, count in view.counts.items() if count)
    lines = [f"{view.name}: {counts or 'no tasks'}", f"Used {_used(view)}"]
    if view.stopped:
        lines.append(f"Stopped: {view.stopped}")
    elif view.paused:
        lines.append("Paused: rounds under way finish, and no new one starts")
    return lines


def bill(view: SubmissionView) -> list[str]:
    return [f"In all, {view.name} has used {_used(view)}", *agreement(view)]


def agreement(view: SubmissionView) -> list[str]:
    rows = [
        (
            name,
            f"{share.answers:,}",
            f"{share.agreed:,} ({100 * share.agreed // share.answers}%)" if share.answers else None,
            f"{share.earned:,}",
        )
        for name, share in sorted(view.agents.items())
    ]
    table = aligned([("AGENT", "ANSWERS", "AGREED", "EARNED"), *rows]) if rows else []
    return [f"  {line}" for line in table]


def projection(view: SubmissionView, rows: int) -> list[str]:
    """What `rows` tasks would use in all, at the rate of those that have ended."""
    tried = sum(view.counts.get(status, 0) for status in SETTLED - {"cancelled"})
    if not tried:
        return []
    amounts, too_low = [], []
    for option, (unit, (used, limit)) in zip(
        LIMIT_OPTIONS.values(), usage(view).items(), strict=True
    ):
        projected = -(-used * rows // tried)
        amounts.append(counted(projected, unit))
        if limit is not None and projected > limit:
            too_low.append(f"{option} {limit}")
    lines = [
        f"At the rate of {counted(tried, 'task')}, all {rows:,} would use about "
        f"{', '.join(amounts)}"
    ]
    if too_low:
        lines.append(f"  That is more than {' and '.join(too_low)}")
    return lines


def _used(view: SubmissionView) -> str:
    amounts = [
        counted(used, unit) if limit is None else f"{used:,} of {counted(limit, unit)}"
        for unit, (used, limit) in usage(view).items()
    ]
    reserved = f"; {counted(view.reserved, 'credit')} reserved" if view.reserved else ""
    doubted = f"; a report of {counted(view.doubted_tokens, 'token')} is not believed"
    return ", ".join(amounts) + reserved + doubted * bool(view.doubted_tokens)
