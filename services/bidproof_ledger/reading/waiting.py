"""Why a task waits. The service that holds it is asked at the time, so nothing is stored."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import Any

from bidproof.errors import Unavailable
from bidproof.runtime.definition import Reader
from bidproof.runtime.internal import Reasons, WhyWaiting
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.records import TaskRecord, lane_of
from bidproof_ledger.store import SQL

_HOLDERS = {"pending": "auctioneer", "verifying": "verifier"}
_SAMPLES = 20


async def reasons(reader: Reader[Book], rows: list[Any]) -> dict[int, str]:
    """A reason for each of these tasks that waits, by number."""
    found = await _ask_holders(reader, ((r["number"], r["status"]) for r in rows if r["in_market"]))
    if blocked := [row["number"] for row in rows if row["status"] == "blocked"]:
        needs: defaultdict[int, list[str]] = defaultdict(list)
        for number, id, status in await reader.fetch(SQL["open_needs"], blocked):
            needs[number].append(f"{id!r} ({status})")
        found |= {number: f"needs {', '.join(named)}" for number, named in needs.items()}
    if backlog := [row for row in rows if row["status"] == "pending" and not row["in_market"]]:
        lanes = {row["number"]: lane_of(row["requester"], row["terms_json"]) for row in backlog}
        wanted = set(lanes.values())
        ahead = _oldest_per_lane(t for t in reader.state.tasks.values() if t.lane in wanted)
        theirs = await _ask_holders(reader, ((task.number, task.status) for task in ahead))
        by_lane = {task.lane: f": {theirs[task.number]}" for task in ahead if task.number in theirs}
        for number, lane in lanes.items():
            found[number] = f"queued behind tasks like it{by_lane.get(lane, '')}"
    for row in rows:
        if row["status"] == "disputed":
            found[row["number"]] = "the agents could not settle it, so it waits for a person"
    return found


async def typical_reasons(
    reader: Reader[Book], requester: str | None, submission: str | None
) -> list[str]:
    """Why the oldest tasks of each kind wait."""
    samples = _oldest_per_lane(
        task
        for task in reader.state.tasks.values()
        if requester in (None, task.requester) and submission in (None, task.submission)
    )
    found = await _ask_holders(reader, ((task.number, task.status) for task in samples))
    return sorted(set(found.values()))


def _oldest_per_lane(tasks: Iterable[TaskRecord]) -> list[TaskRecord]:
    oldest: dict[tuple[str, str], TaskRecord] = {}
    for task in tasks:
        if task.in_market and task.status in _HOLDERS:
            oldest.setdefault((task.lane, task.status), task)
    return list(islice(oldest.values(), _SAMPLES))


async def _ask_holders(reader: Reader[Book], tasks: Iterable[tuple[int, str]]) -> dict[int, str]:
    held: defaultdict[str, list[int]] = defaultdict(list)
    for number, status in tasks:
        if status in _HOLDERS:
            held[_HOLDERS[status]].append(number)
    found: dict[int, str] = {}
    for service, numbers in held.items():
        try:
            found |= (await reader.ask(service, WhyWaiting(numbers=numbers), Reasons)).reasons
        except Unavailable:
            found |= dict.fromkeys(numbers, f"the {service} does not answer; is it running?")
    return found
