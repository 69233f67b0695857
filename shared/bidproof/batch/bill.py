"""A submission's limits and what it has used, in words."""

from collections.abc import Mapping, Sequence
from typing import Any

from bidproof.common.table import aligned
from bidproof.common.text import counted
from bidproof.errors import Invalid
from bidproof.protocol.money import spelled
from bidproof.protocol.submissions import AgentShare, Limits, SubmissionView, TaskRate
from bidproof.protocol.tasks import SETTLED

LIMIT_OPTIONS = {
    "budget": "--budget",
    "max_runs": "--max-runs",
    "max_tokens": "--max-tokens",
    "max_spend": "--max-spend",
}

_NOTHING_YET = TaskRate(runs=0, credits=0, tokens=0, spend=None)

Cells = Sequence[str | None]


def limits_given(options: Mapping[str, Any]) -> dict[str, float | bool | None]:
    """The arguments of `Submission.limit` that these options stand for, as text or as numbers."""
    limits: dict[str, float | bool | None] = {}
    for name, option in LIMIT_OPTIONS.items():
        if (given := options.get(name)) is None:
            continue
        text, is_money = str(given), name == "max_spend"
        try:
            limits[name] = None if text.lower() == "none" else (float if is_money else int)(text)
            Limits.from_python(limits)
        except (ValueError, Invalid):
            wanted = "a plain amount such as 2.50" if is_money else "a whole number from 0 to 10^15"
            raise Invalid(f"{option} is {given!r}; give {wanted}, or none for no limit") from None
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


def spend_of(view: SubmissionView) -> str | None:
    """The money that is used, and that is allowed. None if nothing is known of either."""
    if view.limits.max_spend is not None:
        return f"{spelled(view.spend or 0)} of {spelled(view.limits.max_spend)}"
    return None if view.spend is None else spelled(view.spend)


def limits_of(view: SubmissionView) -> list[str]:
    limits = [
        counted(limit, unit) + (f" ({amount:,} used)" if amount else "")
        for unit, (amount, limit) in usage(view).items()
        if limit is not None
    ]
    if view.limits.max_spend is not None:
        so_far = f" ({spelled(view.spend)} used)" if view.spend else ""
        limits.append(f"{spelled(view.limits.max_spend)} in money{so_far}")
    return limits


def unfinished(counts: Mapping[str, int]) -> int:
    return sum(count for status, count in counts.items() if status not in SETTLED)


def standing(view: SubmissionView) -> list[str]:
    """A submission's tasks, what they have used, and why it has stopped if it has."""
    counts = ", ".join(f"{count:,} {status}" for status, count in view.counts.items() if count)
    lines = [f"{view.name}: {counts or 'no tasks'}", f"Used {used(view)}"]
    if children := sum(view.child_counts.values()):
        lines[0] += f" ({children:,} of them for items under for_each)"
    reason = f": {view.state_reason}" if view.state_reason else ""
    return [*lines, f"{view.state.capitalize()}{reason}"]


def bill(view: SubmissionView) -> list[str]:
    return [f"In all, {view.name} has used {used(view)}", *agreement(view)]


def used(view: SubmissionView) -> str:
    amounts = [
        counted(amount, unit) if limit is None else f"{amount:,} of {counted(limit, unit)}"
        for unit, (amount, limit) in usage(view).items()
    ]
    if money := spend_of(view):
        amounts.append(f"{money} in money")
    disputes = view.reserved_for_disputes
    remarks = {
        f"{counted(view.reserved - disputes, 'credit')} reserved": view.reserved - disputes,
        f"{counted(disputes, 'credit')} reserved for disputes": disputes,
        f"{counted(view.reused, 'answer')} reused": view.reused,
        f"a report of {counted(view.doubted_tokens, 'token')} is not believed": view.doubted_tokens,
        f"a report of {spelled(view.doubted_spend)} in money is not believed": view.doubted_spend,
    }
    return "; ".join([", ".join(amounts), *(text for text, applies in remarks.items() if applies)])


def agreement(view: SubmissionView) -> list[str]:
    """What each agent's runs cost, and how often it agreed with the outcome."""
    lines = aligned(agent_table(view)) if view.agents else []
    if lines and (disputed := view.counts.get("disputed")):
        lines.append(f"No answer to the {counted(disputed, 'disputed task')} counts as agreed yet")
    return [f"  {line}" for line in (*lines, *unpriced(view))]


def agent_table(view: SubmissionView) -> list[Cells]:
    """A heading, and a row for each agent."""
    heading = ("AGENT", "RUNS", "REUSED", "ANSWERS", "AGREED", "TOKENS", "MONEY", "ASKED", "EARNED")
    rows = [(name, *_cells(share)) for name, share in sorted(view.agents.items())]
    return _without_empty_columns(heading, rows)


def unpriced(view: SubmissionView) -> list[str]:
    """A warning, if the money that is shown or limited leaves some tokens out."""
    tokens = {name: s.unpriced_tokens for name, s in view.agents.items() if s.unpriced_tokens}
    if not tokens or spend_of(view) is None:
        return []
    blind = "the money shown" if view.limits.max_spend is None else "--max-spend"
    return [
        f"{', '.join(sorted(tokens))} gave no price for {counted(sum(tokens.values()), 'token')}, "
        f"which {blind} leaves out"
    ]


def projection(view: SubmissionView, rows: int, *, by_agent: bool = True) -> list[str]:
    """What the submission will have used once `rows` tasks are done, going by those that are."""
    rates = {name: share.per_task for name, share in sorted(view.agents.items())}
    if not view.tried:
        return []
    if not any(rates.values()):
        return ["Every answer was reused, so what the other rows would cost is not known"]
    left, tried = max(0, rows - view.tried), view.tried
    if view.child_counts:  # the other rows will have children too
        tried = max(1, sum(view.row_counts.values()) - unfinished(view.row_counts))
        left = round(view.tried * max(0, rows - tried) / tried)
    known = [rate for rate in rates.values() if rate]
    counts = {
        "credit": view.spent + view.reserved + round(left * sum(rate.credits for rate in known)),
        "run": view.runs + round(left * sum(rate.runs for rate in known)),
        "token": view.tokens + round(left * sum(rate.tokens for rate in known)),
    }
    money = round((view.spend or 0) + left * sum(rate.spend or 0 for rate in known), 9)
    amounts = [counted(amount, unit) for unit, amount in counts.items()]
    if view.spend is not None:
        amounts.append(f"{spelled(money)} in money")
    lines = [
        f"At the rate of {counted(tried, 'task')}, all {rows:,} would use about "
        f"{', '.join(amounts)}"
    ]
    if by_agent and view.spend is not None:
        lines += [f"  {line}" for line in aligned(_projected_table(view, left))]
    if unknown := [name for name, rate in rates.items() if not rate and view.agents[name].reused]:
        lines.append(f"  That leaves out {', '.join(unknown)}, whose answers were all reused")
    projected = zip(LIMIT_OPTIONS.items(), (*counts.values(), money), strict=True)
    if too_low := [
        f"{option} {spelled(limit) if name == 'max_spend' else limit}"
        for (name, option), amount in projected
        if (limit := getattr(view.limits, name)) is not None and amount > limit
    ]:
        lines.append(f"  That is more than {' and '.join(too_low)}")
    return lines


def _projected_table(view: SubmissionView, left: int) -> list[Cells]:
    table: list[Cells] = [("AGENT", "RUNS", "TOKENS", "MONEY")]
    for name, share in sorted(view.agents.items()):
        rate = share.per_task or _NOTHING_YET
        runs, tokens = share.runs + left * rate.runs, share.tokens + left * rate.tokens
        money = None if rate.spend is None else spelled((share.spend or 0) + left * rate.spend)
        table.append((name, f"{runs:,.0f}", f"{tokens:,.0f}", money))
    return table


def _cells(share: AgentShare) -> Cells:
    return (
        f"{share.runs:,}",
        f"{share.reused:,}" if share.reused else None,
        # Unchecked answers are paid for, and compared with nothing.
        f"{share.answers:,}" if share.answers or not share.earned else None,
        f"{share.agreed:,} ({100 * share.agreed // share.answers}%)" if share.answers else None,
        f"{share.tokens:,}" if share.tokens else None,
        None if share.spend is None else spelled(share.spend),
        f"{share.asked:,}",
        f"{share.earned:,}",
    )


def _without_empty_columns(heading: Cells, rows: Sequence[Cells]) -> list[Cells]:
    columns = [column for column in zip(heading, *rows, strict=True) if any(column[1:])]
    return list(zip(*columns, strict=True))
