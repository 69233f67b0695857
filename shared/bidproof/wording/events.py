"""The events of a task's history."""

from collections.abc import Mapping
from typing import Any

from bidproof.common.text import counted, json_line, shortened
from bidproof.decisions.wording import CHOICES
from bidproof.protocol.approvals import Approval
from bidproof.protocol.views import Event
from bidproof.wording.numbers import chance

_MAX_DETAIL_CHARS = 2000


def headline(event: Event) -> str:
    """What happened, in one line."""
    try:
        return _headline(event)
    except (KeyError, TypeError, ValueError):  # pruned, or from a ledger of another version
        return _as_it_came(event)


def stance(vote: Mapping[str, Any]) -> str:
    """What a verifier or a reviewer made of a result."""
    if vote.get("evidence") is not None:
        return review_stance(vote["agrees"])
    if share := vote.get("share"):
        return f"agrees on {int(100 * share)}% of the fields"
    return "agrees" if vote["agrees"] else "disagrees"


def review_stance(approved: bool) -> str:
    return "approves" if approved else "objects"


def _headline(event: Event) -> str:
    detail = event.detail
    match event.type:
        case "submitted" | "cancelled":
            return event.type
        case "retried":
            return f"retried: revision {event.revision} begins"
        case "held":
            return f"held for approval (decision {detail['decision']})"
        case "approved" | "refused":
            return Approval(status=event.type, **detail).words
        case "released" if detail:
            return "released: it is approved"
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
            return f"{detail['by']} {CHOICES[detail['choice']]} (decision {detail['decision']})"
        case "disputed" if detail.get("confidence"):
            return f"disputed {_cause(detail)} (best answer: {_grounds(detail)})"
        case "disputed" | "failed":
            return f"{event.type} {_cause(detail)}"
        case _:
            return _as_it_came(event)


def _grounds(detail: dict[str, Any]) -> str:
    confidence = detail.get("confidence") and f"confidence {chance(detail['confidence'])}"
    return ", ".join(filter(None, [detail.get("basis"), confidence]))


def _cause(detail: dict[str, Any]) -> str:
    return f"({detail['failure_class']}): {detail['message']}"


def _as_it_came(event: Event) -> str:
    if not event.detail:
        return event.type
    return f"{event.type} {shortened(json_line(event.detail), _MAX_DETAIL_CHARS)}"
