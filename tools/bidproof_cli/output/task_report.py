"""The life of one task, told for a person."""

from collections.abc import Mapping, Sequence
from typing import Any

from bidproof.common.table import aligned
from bidproof.common.text import counted, printable
from bidproof.protocol.files import FileRef
from bidproof.protocol.views import Event, TaskSummary, TaskView
from bidproof_cli.output.format import abridged, chance, labelled, named_file, quoted

_BID_COLUMNS = ("agent", "price", "seconds", "score", "reputation", "expected_cost")
_SHOWN_CHILDREN = 20
_CHOICES = {
    "result": "chose one of the answers",
    "output": "typed the right output",
    "retry": "asked for a retry",
    "fail": "rejected every answer",
}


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


def progress_of(task: TaskSummary) -> str:
    """What the task's handler last reported, if anything."""
    if not task.progress:
        return ""
    fraction, message = task.progress.fraction, task.progress.message
    return message if fraction is None else f"{fraction:.0%} {message}".rstrip()


def qualifiers(task: TaskSummary) -> list[str]:
    """How far a task's result can be relied on."""
    words = [
        task.basis,
        task.confidence and f"confidence {chance(task.confidence)}",
        task.auditing and "being audited",
        task.flagged and "flagged",
        task.pruned and "pruned",
    ]
    return [word for word in words if isinstance(word, str)]


def _standing(view: TaskView) -> list[str]:
    grounds = ", ".join(qualifiers(view))
    facts = {
        "task": view.id,
        "status": f"{view.status} ({grounds})" if grounds else view.status,
        "flagged": view.flagged and "a result that it rests on was corrected since",
        "pruned": view.pruned and "its input, answers and files have been erased",
        "revision": view.revision if view.revision > 1 else None,
        "progress": progress_of(view),
        "waiting": view.waiting,
        "error": view.error and f"{view.error.failure_class}: {view.error.message}",
        "capability": view.capability,
        "requester": view.requester,
        "submission": view.submission,
        "parent": view.parent,
        "objective": view.objective,
        "needs": ", ".join(view.needs),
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
        "output": abridged(view.output),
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
            lines.append(f"round {review.round}: {review.agent} {_stance(review.approved)}")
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
        (f"item {place}", child.id, child.status + (f" ({child.basis})" if child.basis else ""))
        for place, child in ordered[:_SHOWN_CHILDREN]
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
            headline, details = _headline(event), _bids(event) + _votes(event)
        except (KeyError, TypeError, ValueError):  # from a ledger of another version
            headline, details = _as_it_came(event), []
        lines += [f"  {at:%H:%M:%S}  {headline}", *_indented(details, 14)]
    return lines


def _headline(event: Event) -> str:
    detail = event.detail
    match event.type:
        case "submitted" | "cancelled":
            return event.type
        case "retried":
            return f"retried: revision {event.revision} begins"
        case "released":
            return "released: all that it needs is accepted"
        case "split":
            return f"split: its list has {counted(detail['children'], 'item')}, each with a child"
        case "accepted" if detail["agent"] is None:
            return f"its children's outputs were joined and accepted ({_grounds(detail)})"
        case "awarded":
            return (
                f"round {event.round}: awarded to {detail['agent']} for "
                f"{counted(detail['price'], 'credit')} ({counted(detail['bidders'], 'bidder')})"
            )
        case "delivered":
            return f"{detail['agent']} delivered a result"
        case "postponed":
            return (
                f"{detail['agent']} postponed it by {detail['retry_after']:g} s: "
                f"{detail['message']}"
            )
        case "doubled":
            return f"the run is late, so {detail['agent']} does it too; the first result counts"
        case "interrupted":
            return f"{detail['message']}, and other work too; this costs no round"
        case "abandoned":
            return f"{detail['agent']} gave no result {_cause(detail)}"
        case "rejected":
            return f"the result of {detail['agent']} was rejected: {detail['message']}"
        case "accepted" if detail["basis"] == "known" and detail["agent"] == event.requester:
            return "no agent gave the known answer, so it was accepted as you gave it (known)"
        case "accepted" if detail["basis"] == "known":
            return f"the answer of {detail['agent']} was accepted, as it is the known one (known)"
        case "accepted" if detail.get("assembled"):
            return f"a result was put together from the answers, and accepted ({_grounds(detail)})"
        case "accepted":
            return f"the result of {detail['agent']} was accepted ({_grounds(detail)})"
        case "confirmed":
            return "reviewed: the result stands"
        case "audited":
            return f"audited: the result stands ({_grounds(detail)})"
        case "corrected":
            wrong = f"the result of {detail['superseded']['agent']}"
            if detail["basis"]:
                change = f"the answer of {detail['agent']} replaces {wrong} ({_grounds(detail)})"
            else:
                change = f"{wrong} no longer stands"
            return f"corrected: {change}; revision {event.revision} begins"
        case "flagged":
            return f"flagged: it rests on {detail['need']}, whose result is corrected or in doubt"
        case "decided":
            return f"{detail['by']} {_CHOICES[detail['choice']]} (decision {detail['decision']})"
        case "disputed" if detail.get("confidence"):
            return f"disputed {_cause(detail)} (best answer: {_grounds(detail)})"
        case "disputed" | "failed":
            return f"{event.type} {_cause(detail)}"
        case _:
            return _as_it_came(event)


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
        if (evidence := vote.get("evidence")) is None:
            stance = "agrees" if vote["agrees"] else "disagrees"
            if share := vote.get("share"):
                stance = f"agrees on {int(100 * share)}% of the fields"
        else:
            stance = _stance(vote["agrees"])
        lines += [f"{vote['agent']}{owner} {stance}{kept}", *quoted(evidence or "")]
    return lines


def _stance(approved: bool) -> str:
    return "approves" if approved else "objects"


def _files(files: Mapping[str, FileRef]) -> str:
    return ", ".join(named_file(name, file) for name, file in files.items())


def _grounds(detail: dict[str, Any]) -> str:
    confidence = detail.get("confidence") and f"confidence {chance(detail['confidence'])}"
    return ", ".join(filter(None, [detail.get("basis"), confidence]))


def _cause(detail: dict[str, Any]) -> str:
    return f"({detail['failure_class']}): {detail['message']}"


def _as_it_came(event: Event) -> str:
    return f"{event.type} {abridged(event.detail)}" if event.detail else event.type


def _figure(value: Any) -> Any:
    return f"{value:.2f}" if isinstance(value, float) else value


def _indented(lines: list[str], spaces: int) -> list[str]:
    return [" " * spaces + line for line in lines]
