"""What the view of a task with `for_each` says of its children."""

from collections import Counter, defaultdict
from itertools import chain
from typing import Any

from pydantic_core import from_json

from bidproof.common.text import counted
from bidproof.protocol.pointers import EVERY_ITEM
from bidproof.protocol.views import Child, TaskView
from bidproof.runtime.definition import RowReader
from bidproof_ledger.rows.tasks import parse_terms
from bidproof_ledger.sql.reads import SQL

# About what each adds to its parent's view.
CHILD_BYTES = 470


async def with_children(
    reader: RowReader, rows: list[Any], views: list[TaskView]
) -> list[TaskView]:
    children: defaultdict[int, list[Child]] = defaultdict(list)
    if parents := [row["number"] for row in rows if row["child_count"]]:
        for row in await reader.fetch(SQL["children_shown"], parents):
            children[row["parent"]].append(Child(**row))
    return [
        _with_children(row, view, children[row["number"]])
        for row, view in zip(rows, views, strict=True)
    ]


async def why_parents_wait(reader: RowReader, rows: list[Any]) -> dict[int, str]:
    waiting = (row for row in rows if row["status"] == "blocked" and not row["unmet_needs"])
    if not (counts := {row["number"]: row["child_count"] for row in waiting}):
        return {}
    reasons = dict.fromkeys(counts, "its children are being made or joined")
    for row in await reader.fetch(SQL["open_children"], list(counts)):
        cause = f" ({from_json(row['error'])['failure_class']})" if row["error"] else ""
        reasons[row["parent"]] = (
            f"waiting for {row['open']:,} of {counted(counts[row['parent']], 'item')}: "
            f"item {row['place']}, task {row['id']!r}, is {row['status']}{cause}"
        )
    return reasons


def _with_children(row: Any, view: TaskView, children: list[Child]) -> TaskView:
    terms = parse_terms(row["terms_json"])
    if terms.for_each is None:
        return view
    shown = {
        "for_each": terms.for_each,
        "children": children,
        "children_by_basis": dict(Counter(child.basis or child.status for child in children)),
        "cost": sum(child.cost for child in children),
    }
    if view.output and terms.verify.method == "recompute":
        parts = chain(*map(terms.verify.compare.unverified, view.output))
        shown["unverified"] = [f"/{EVERY_ITEM}{part}" for part in dict.fromkeys(parts)]
    return view.model_copy(update=shown)
