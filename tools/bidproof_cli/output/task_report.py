"""The life of one task, told for a person."""

from collections.abc import Mapping, Sequence
from typing import Any

from bidproof.common.table import aligned
from bidproof.common.text import counted, printable
from bidproof.protocol.files import FileRef
from bidproof.protocol.views import Event, TaskView
from bidproof.wording.events import headline, review_stance, stance
from bidproof.wording.tasks import cautions, progress_of, standing
from bidproof_cli.output.format import abridged, labelled, named_file, quoted

_BID_COLUMNS = ("agent", "price", "seconds", "score", "reputation", "expected_cost")
_SHOWN_CHILDREN = 20


def story(view: TaskView, events: Sequence[Event], decision: str | None = None) -> str:
    """Where a task stands, how it got there, and what came of it. Safe to print."""
    sections = [
        _standing(view),
        _history(events),
        _reviews(view, events),
        _answers(view),
        _children(view),
        _outcome(view),
        [f"A person can settle it: bidproof decision show {decision}"] if decision else [],
    ]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in sections if lines)


def _standing(view: TaskView) -> list[str]:
    facts = {
        "task": view.id,
        "status": standing(view),
        **cautions(view),
        "revision": view.revision if view.revision > 1 else None,
        "progress": progress_of(view),
        "waiting": view.waiting,
        "approval": view.approval and f"{view.approval.words} ({view.approval.decision})",
        "error": view.error and f"{view.error.failure_class}: {view.error.message}",
        "capability": view.capability,
        "requester": view.requester,
        "submission": view.submission,
        "parent": view.parent,
        "objective": view.objective,
        "needs": ", ".join(view.needs),
        "needed by": view.dependant_count and counted(view.dependant_count, "task"),
        "for each": None if view.for_each is None else view.for_each or "/*",
        "input": not view.pruned and view.for_each is None and abridged(view.input),
        "files": _files(view.files),
    }
    return labelled(facts)


def _outcome(view: TaskView) -> list[str]:
    if best := view.best_answer:
        facts: dict[str, Any] = {"best answer": abridged(best.output), "given by": best.agent}
        if view.contested:
            facts |= {"given by": None, "contested": ", ".join(view.contested)}
        return labelled(facts)
    if view.status != "accepted":
        return []
    facts = {
        "output": not view.pruned and abridged(view.output),
        "output files": _files(view.output_files),
        "unverified": ", ".join(view.unverified),
        "agent": view.agent,
        "verifiers": ", ".join(view.verifiers),
        "cost": view.cost and counted(view.cost, "credit"),
        "result hash": view.result_hash,
        "baseline": view.baseline,
    }
    return labelled(facts)


def _reviews(view: TaskView, events: Sequence[Event]) -> list[str]:
    """Those that the history has not told."""
    told = {
        (vote.get("agent"), vote.get("round"))
        for event in events
        for vote in event.detail.get("votes") or ()
        if event.revision == view.revision and vote.get("evidence") is not None
    }
    lines = []
    for review in view.reviews:
        if (review.agent, review.round) not in told:
            lines.append(f"round {review.round}: {review.agent} {review_stance(review.approved)}")
            lines += quoted(review.evidence)
    return ["Reviews:", *_indented(lines, 2)] if lines else []


def _answers(view: TaskView) -> list[str]:
    rows = [
        (answer.agent, f"round {answer.round}", abridged(answer.output), _files(answer.files))
        for answer in view.answers
    ]
    return ["The answers differ:", *_indented(aligned(rows), 2)] if rows else []


def _children(view: TaskView) -> list[str]:
    """Those without a result come first."""
    ordered = sorted(enumerate(view.children), key=lambda each: each[1].status == "accepted")
    rows = [
        (f"item {place}", child.id, standing(child)) for place, child in ordered[:_SHOWN_CHILDREN]
    ]
    more = [f"and {len(ordered) - len(rows):,} more"] * (len(ordered) > len(rows))
    counts = ", ".join(f"{count:,} {basis}" for basis, count in view.children_by_basis.items())
    return [f"Children: {counts}", *_indented([*aligned(rows), *more], 2)] if rows else []


def _history(events: Sequence[Event]) -> list[str]:
    lines = []
    day = None
    for event in events:
        at = event.at.astimezone()
        if at.date() != day:
            day = at.date()
            lines.append(f"{at:%Y-%m-%d (%Z)}")
        try:
            details = _bids(event) + _votes(event)
        except (KeyError, TypeError, ValueError):  # from a ledger of another version
            details = []
        lines += [f"  {at:%H:%M:%S}  {headline(event)}", *_indented(details, 14)]
    return lines


def _bids(event: Event) -> list[str]:
    if not (bids := event.detail.get("bids")):
        return []
    header = [*(column.replace("_", " ") for column in _BID_COLUMNS), "bid"]
    rows = [
        [*(_figure(bid[name]) for name in _BID_COLUMNS), "sealed" if bid["sealed"] else "standing"]
        for bid in bids
    ]
    left_out = event.detail.get("bidders", 0) - len(bids)
    return aligned([header, *rows]) + ([f"and {left_out:,} more"] if left_out > 0 else [])


def _votes(event: Event) -> list[str]:
    lines = []
    for vote in event.detail.get("votes") or ():
        owner = f" (of {vote['owner']})" if vote["owner"] != vote["agent"] else ""
        kept = f", by its answer in round {vote['round']}" if vote["round"] < event.round else ""
        lines += [
            f"{vote['agent']}{owner} {stance(vote)}{kept}",
            *quoted(vote.get("evidence") or ""),
        ]
    return lines


def _files(files: Mapping[str, FileRef]) -> str:
    return ", ".join(named_file(name, file) for name, file in files.items())


def _figure(value: Any) -> Any:
    return f"{value:.2f}" if isinstance(value, float) else value


def _indented(lines: list[str], spaces: int) -> list[str]:
    return [" " * spaces + line for line in lines]
