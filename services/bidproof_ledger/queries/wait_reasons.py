"""Why a task waits. The service that holds it is asked at the time, so nothing is stored."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import Any

from bidproof.common.text import shortened
from bidproof.errors import ServiceError, Unavailable
from bidproof.market.messages import Reasons, WhyWaiting
from bidproof.protocol.approvals import WAITING
from bidproof.protocol.principals import Principal
from bidproof.protocol.tasks import SETTLED
from bidproof.protocol.views import Reason
from bidproof.runtime.core.messages import StuckAttempts, WhatIsSetAside
from bidproof.runtime.definition import Reader, RowReader
from bidproof_ledger.queries.children import why_parents_wait
from bidproof_ledger.queries.lookup import approval_of
from bidproof_ledger.queries.money import held_back, out_of_budget
from bidproof_ledger.questions import Stuck, WhichAreStuck, WhyTheyWait
from bidproof_ledger.rows.submissions import submission_key
from bidproof_ledger.rows.tasks import TaskRecord, lane_of, parse_terms
from bidproof_ledger.sql.reads import SQL
from bidproof_ledger.state import MAX_LANES, LedgerState, meanings

_HOLDERS = {"pending": "auctioneer", "running": "auctioneer", "verifying": "verifier"}
_ON_A_TASKS_WAY = ("ledger", "auctioneer", "verifier")
_SAMPLES = 20
_QUESTION_CHARS = 200
_AWAITS_APPROVAL = Reason(kind="limit", text="some tasks wait for a person to approve them")
_NO_LANE = f"its requester has {MAX_LANES:,} other kinds of task open, and one must finish first"


async def news(reader: RowReader, rows: list[Any]) -> dict[int, dict[str, Any]]:
    """The `waiting` and `progress` of each of these tasks, by number."""
    in_market = {row["number"]: row["status"] for row in rows if row["in_market"]}
    backlog = (row for row in rows if row["status"] == "pending" and not row["in_market"])
    lanes = {row["number"]: lane_of(row["requester"], row["terms_json"]) for row in backlog}
    told = Reasons(reasons={})
    if in_market or lanes:
        told = await reader.ask_active(WhyTheyWait(in_market=in_market, in_backlog=lanes), Reasons)
    reasons = {number: reason.text for number, reason in told.reasons.items()}
    reasons |= await _blocked(reader, rows)
    reasons |= await why_parents_wait(reader, rows)
    for row in rows:
        if row["status"] == "disputed":
            reasons[row["number"]] = "the agents could not settle it, so it waits for a person"
        elif (approval := approval_of(row)) and approval.status == WAITING:
            question = shortened(parse_terms(row["terms_json"]).approval or "", _QUESTION_CHARS)
            reasons[row["number"]] = f"it needs approval, in {approval.decision}: {question}"
    numbers = (row["number"] for row in rows)
    return {n: {"waiting": reasons.get(n), "progress": told.progress.get(n)} for n in numbers}


async def why_they_wait(reader: Reader[LedgerState], question: WhyTheyWait) -> Reasons:
    told = await _ask_holders(reader, question.in_market.items())
    for number, text in (await _in_backlog(reader, question.in_backlog)).items():
        told.reasons[number] = Reason(kind="routine", text=text)
    return told


async def typical_reasons(
    reader: Reader[LedgerState], requester: str | None, submission: str | None
) -> list[Reason]:
    """Why the oldest tasks of each kind wait, or how far they are. Obstacles come first."""
    state = reader.state

    def covers(its_requester: str, its_submission: str | None) -> bool:
        return requester in (None, its_requester) and submission in (None, its_submission)

    lanes = (lane for lane in state.lanes.values() if covers(*lane.submission.split("/", 1)))
    reasons: defaultdict[Reason, set[str]] = defaultdict(set)
    for lane in islice(lanes, _SAMPLES):
        if limit := held_back(state, lane.key):
            reasons[Reason(kind="limit", text=limit)].add(lane.submission)
    for row in await reader.fetch(SQL["awaiting_approval"], requester, submission, _SAMPLES):
        reasons[_AWAITS_APPROVAL].add(submission_key(row["requester"], row["submission"]))
    samples = _oldest_per_lane(t for t in state.tasks.values() if covers(t.requester, t.submission))
    told = await _ask_holders(reader, ((task.number, task.status) for task in samples))
    for task in samples:
        if progress := told.progress.get(task.number):
            share = "" if progress.fraction is None else f" {progress.fraction:.0%}"
            report = f"{task.id}:{share} {progress.message}".rstrip()
            reasons[Reason(kind="running", text=report)].add(task.submission_key)
        if reason := told.reasons.get(task.number):
            reasons[reason].add(task.submission_key)
    named = (
        reason.model_copy(update={"submissions": tuple(sorted(filter(_is_named, keys)))})
        for reason, keys in reasons.items()
    )
    return sorted(named, key=lambda reason: (reason.kind in ("routine", "running"), reason.text))


def _is_named(submission_key: str) -> bool:
    return bool(submission_key.partition("/")[2])


async def which_are_stuck(reader: Reader[LedgerState], question: WhichAreStuck) -> Stuck:
    """Those of these tasks that a service has failed on, with the reason."""
    if not (tasks := _in_market(reader.state, question.sender, question.ids)):
        return Stuck(reasons={})
    asked = (reader.ask(name, WhatIsSetAside(), StuckAttempts) for name in _ON_A_TASKS_WAY)
    reasons: dict[tuple[int, int], str] = {}
    for reply in await asyncio.gather(*asked, return_exceptions=True):
        if isinstance(reply, ServiceError):
            return Stuck(reasons=dict.fromkeys(tasks, str(reply)))
        if isinstance(reply, StuckAttempts):
            reasons |= {(number, attempt): why for number, attempt, why in reply.reasons}
    attempts = {name: (task.number, task.attempt) for name, task in tasks.items()}
    return Stuck(reasons={name: reasons[its] for name, its in attempts.items() if its in reasons})


def _in_market(state: LedgerState, sender: Principal, names: list[str]) -> dict[str, TaskRecord]:
    return {
        name: task
        for name in names
        for meaning in meanings(sender, name)
        if (task := state.by_id.get(meaning)) and task.status not in SETTLED and task.in_market
        if sender.role != "arbiter" or task.was_disputed or task.is_shown_for_approval
    }


async def _blocked(reader: RowReader, rows: list[Any]) -> dict[int, str]:
    needs: defaultdict[int, list[str]] = defaultdict(list)
    if blocked := [row["number"] for row in rows if row["status"] == "blocked"]:
        for number, id, status in await reader.fetch(SQL["open_needs"], blocked):
            needs[number].append(f"{id!r} ({status})")
    return {number: f"needs {', '.join(named)}" for number, named in needs.items()}


async def _in_backlog(reader: Reader[LedgerState], lanes: dict[int, str]) -> dict[int, str]:
    if not (wanted := set(lanes.values())):
        return {}
    ahead = _oldest_per_lane(task for task in reader.state.tasks.values() if task.lane in wanted)
    theirs = (await _ask_holders(reader, ((task.number, task.status) for task in ahead))).reasons
    lanes_open = reader.state.lanes
    because = {
        task.lane: f": {theirs[task.number].text}" for task in ahead if task.number in theirs
    }
    return {
        number: held_back(reader.state, lane)
        or (
            f"queued behind tasks like it{because.get(lane, '')}"
            if lane in lanes_open
            else _NO_LANE
        )
        for number, lane in lanes.items()
    }


def _oldest_per_lane(tasks: Iterable[TaskRecord]) -> list[TaskRecord]:
    oldest: dict[tuple[str, str], TaskRecord] = {}
    for task in tasks:
        if task.in_market:
            oldest.setdefault((task.lane, task.status), task)
    return list(islice(oldest.values(), _SAMPLES))


async def _ask_holders(reader: Reader[LedgerState], tasks: Iterable[tuple[int, str]]) -> Reasons:
    told = Reasons(reasons={})
    held: defaultdict[str, list[int]] = defaultdict(list)
    for number, status in tasks:
        if limit := out_of_budget(reader.state, number):
            told.reasons[number] = Reason(kind="limit", text=limit)
        elif status in _HOLDERS:
            held[_HOLDERS[status]].append(number)
    for service, numbers in held.items():
        try:
            reply = await reader.ask(service, WhyWaiting(numbers=numbers), Reasons)
        except Unavailable:
            silent = Reason(kind="stuck", text=f"the {service} does not answer; is it running?")
            reply = Reasons(reasons=dict.fromkeys(numbers, silent))
        except ServiceError as error:
            reply = Reasons(reasons=dict.fromkeys(numbers, Reason(kind="stuck", text=str(error))))
        told.reasons.update(reply.reasons)
        told.progress.update(reply.progress)
    return told
