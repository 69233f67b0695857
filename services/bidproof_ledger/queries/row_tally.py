"""How the rows of a submission's file stand. Some may be another's tasks, or never have come."""

from collections import Counter
from typing import Any

from pydantic_core import from_json

from bidproof.protocol.batch_rows import REFERENCE_TASK, Layout
from bidproof.protocol.batch_state import is_under_way
from bidproof.protocol.submissions import RowTally
from bidproof.protocol.views import TaskError
from bidproof.runtime.definition import Reader
from bidproof_ledger.rows.submissions import Submission
from bidproof_ledger.sql.reads import SQL
from bidproof_ledger.state import LedgerState

# Pages poll, so a survey of more rows than this is kept until what it rests on changes.
_FEW_ROWS = 1000
_MAX_KEPT = 1000
_FOLLOWS = "dependency_failure"


async def tally_rows(reader: Reader[LedgerState], stored: Submission, outline: Any) -> RowTally:
    """`outline` is the submission's row of the query `outlines`."""
    layout = Layout(**from_json(outline["layout"] or "{}"))
    listed, own = outline["listed"], _own_rows(stored)
    unlisted = max(0, layout.file_rows - listed)
    is_plain = listed in (0, own.total) and not (unlisted or stored.certification)
    has_errors = stored.counts.get("failed") or stored.counts.get("disputed")
    if is_under_way(stored.counts) or (is_plain and not has_errors):
        total = max(own.total, listed + unlisted)
        return RowTally(total=total, counts=own.counts, flagged=outline["flagged"])
    groups = await _survey(reader, stored, outline, layout.is_partial or not listed)
    counts: Counter[str] = Counter()
    errors: Counter[tuple[str, str]] = Counter()
    for group in groups:
        if group["is_row"]:
            counts[group["status"]] += group["count"]
        if group["status"] in ("failed", "disputed") and group["failure_class"]:
            errors[group["failure_class"], group["error"]] += group["count"]
    missing = counts.pop("missing", 0)
    # A row that fails for want of another only repeats that one's reason.
    main = max(errors, key=lambda key: (key[0] != _FOLLOWS, errors[key], key), default=None)
    return RowTally(
        total=counts.total() + missing + unlisted,
        counts=counts,
        missing=missing + (0 if layout.is_partial else unlisted),
        untried=unlisted if layout.is_partial else 0,
        flagged=sum(group["flagged"] for group in groups if group["is_row"]),
        auditing=sum(group["auditing"] for group in groups),
        main_error=TaskError(**from_json(main[1])) if main else None,
        main_error_count=errors[main] if main else 0,
    )


def _own_rows(stored: Submission) -> RowTally:
    counts = Counter(stored.counts) - Counter(stored.child_counts)
    return RowTally(total=counts.total(), counts=counts)


async def _survey(
    reader: Reader[LedgerState], stored: Submission, outline: Any, counts_unlisted: bool
) -> list[Any]:
    kept = reader.state.surveys

    def stamp(groups: list[Any]) -> Any:
        borrows = any(group["borrows"] for group in groups)
        news = outline["last_event"] if borrows else None
        return stored, outline["list_version"], outline["flagged"], news

    if (earlier := kept.get(stored.key)) and earlier[0] == stamp(earlier[1]):
        return earlier[1]
    scope = (stored.requester, stored.name, counts_unlisted, REFERENCE_TASK)
    groups = await reader.fetch(SQL["survey_of_rows"], *scope)
    if max(stored.size, outline["listed"]) > _FEW_ROWS:
        kept[stored.key] = stamp(groups), groups
        if len(kept) > _MAX_KEPT:
            del kept[next(iter(kept))]
    return groups
