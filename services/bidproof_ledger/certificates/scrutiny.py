"""Reads all the rows of an attempt, once before it opens and once before any of them stands.

That takes too long for a batch, so it runs beside them. The rules then see to it that what was
read is still current.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from math import ceil
from typing import Any

from bidproof.certificates.progress import progress_of
from bidproof.certificates.records import (
    MAX_ROWS,
    AttemptPlan,
    Conclusion,
    Frozen,
    RowReview,
    digest_of,
    digest_of_pages,
    page_hash,
)
from bidproof.certificates.requests import Conclude, OpenAttempt
from bidproof.common.text import counted
from bidproof.errors import Conflict, Invalid, NotFound, Unavailable, no_such_task
from bidproof.protocol.limits import MAX_PAGE_ITEMS
from bidproof.runtime.core.step import Request
from bidproof.runtime.definition import Reader
from bidproof_ledger.certificates.attempts import Examined, conclusion_of
from bidproof_ledger.certificates.queries import frozen_page, review_page, stored
from bidproof_ledger.rows.submissions import Submission
from bidproof_ledger.rows.tasks import parse_terms
from bidproof_ledger.sql.reads import SQL
from bidproof_ledger.state import LedgerState


async def examine_rows(
    reader: Reader[LedgerState], request: Request[OpenAttempt]
) -> Examined | None:
    """None if they are not the rows of the plan, or another attempt came first."""
    submission, kept = await stored(reader, request)
    number, plan = request.body.number, request.body.plan
    if not plan.sample <= plan.frozen <= plan.rows:
        raise Invalid("a sample is part of the frozen rows, and those are part of all rows")
    pages = kept.staged[: ceil(plan.rows / MAX_PAGE_ITEMS)]
    is_staged = digest_of_pages(kept.salt, (page.hash for page in pages)) == plan.digest
    if number != len(kept.attempts) + 1 or not is_staged:
        return None
    if (total := sum(page.rows for page in pages)) != plan.rows:
        raise Invalid(f"the plan has {counted(plan.rows, 'row')}, but {total:,} were frozen")
    with _one_at_a_time(reader.state, request):
        examiner = _Examiner(submission, plan, await _listed(reader, submission))
        for page, staged in enumerate(pages):
            rows = await frozen_page(reader, submission, number, page)
            if page_hash(kept.salt, rows) != staged.hash:
                return None
            ids = [row.id for row in rows]
            found = await reader.fetch(SQL["tasks_to_freeze"], submission.requester, ids)
            tasks = {task["id"]: task for task in found}
            for row in rows:
                examiner.take(row, tasks.get(row.id))
    return examiner.result()


async def work_out_conclusion(
    reader: Reader[LedgerState], request: Request[Conclude]
) -> Conclusion | None:
    """None if the logged one is still current."""
    submission, kept = await stored(reader, request)
    name = submission.name
    if not (last := kept.last_certifying()):
        raise Conflict(f"no attempt has been made to certify {name!r}", reason="wrong_status")
    if conclusion_of(kept):
        return None
    logged, attempt = last
    rows: list[Frozen] = []
    reviews: list[RowReview] = []
    with _one_at_a_time(reader.state, request):
        for page in range(ceil(attempt.rows / MAX_PAGE_ITEMS)):
            rows += await frozen_page(reader, submission, attempt.number, page)
        for start in range(0, kept.reviews, MAX_PAGE_ITEMS):
            reviews += (await review_page(reader, submission, start))[: kept.reviews - start]
        if await asyncio.to_thread(digest_of, kept.salt, rows) != attempt.digest:
            raise NotFound(
                f"the frozen rows of {name!r} are damaged; run `bidproof audit`", reason="damaged"
            )
        progress = await asyncio.to_thread(progress_of, logged.entry, rows, reviews)
    if progress.to_review:
        lacking = counted(len(progress.to_review), "review")
        raise Conflict(f"no row of {name!r} stands yet: it lacks {lacking}", reason="unfinished")
    return Conclusion(
        requester=submission.requester,
        submission=name,
        attempt=attempt.number,
        reviews=kept.reviews,
        standing=progress.standing,
    )


class _Examiner:
    """Is given the rows in their order, each with its task."""

    def __init__(self, submission: Submission, plan: AttemptPlan, listed: set[str]) -> None:
        self._name = submission.name
        self._plan = plan
        self._listed = listed
        self._seen: set[str] = set()
        self._loose = 0
        # The first two that differ.
        self._settings: list[dict[str, Any]] = []

    def take(self, row: Frozen, task: Any) -> None:
        is_drawn_from = len(self._seen) < self._plan.frozen
        if task is None:
            raise no_such_task(row.id)
        if row.id in self._seen:
            raise Invalid(f"{row.id!r} is frozen twice")
        self._seen.add(row.id)
        # A task stays in the submission that it first came in, so only a list can rule one out.
        if self._listed and row.id not in self._listed and task["submission"] != self._name:
            raise Invalid(f"{row.id!r} is no row of {self._name!r}")
        if self._plan.goal.only_measures and not is_drawn_from:
            return
        if row.input_hash != task["input_hash"] or row.revision > task["revision"]:
            raise Invalid(f"{row.id!r} is frozen with another input or revision than its own")
        terms = parse_terms(task["terms_json"])
        if terms.for_each is not None:
            raise Invalid(f"{row.id!r} has for_each, and such a row cannot be certified")
        is_vouched_for = task["is_known"] or terms.expected is not None
        is_result = (task["status"], task["result_hash"]) == ("accepted", row.result_hash)
        if not (is_drawn_from or (is_vouched_for and is_result)):
            raise Conflict(
                f"{row.id!r} is left out of the draw, but its answer is not known", reason="stale"
            )
        if setting := terms.verify.compare.model_dump(mode="json", exclude_defaults=True):
            self._loose += 1
            if len(self._settings) < 2 and setting not in self._settings:
                self._settings.append(setting)

    def result(self) -> Examined:
        shared = self._settings[0] if len(self._settings) == 1 else None
        return Examined(self._plan.digest, self._loose, shared)


async def _listed(reader: Reader[LedgerState], submission: Submission) -> set[str]:
    ids: set[str] = set()
    for page in count():
        if not (found := await reader.fetch(SQL["row_list"], submission.key, page)):
            break
        ids.update(found[0]["ids"])
        if len(ids) > MAX_ROWS:
            raise Invalid(f"{submission.name!r} has more than {MAX_ROWS:,} rows")
    return ids


@contextmanager
def _one_at_a_time(state: LedgerState, request: Request[Any]) -> Iterator[None]:
    """This bounds the memory that a principal can take. Its client waits, and asks again."""
    name = request.sender.name
    if name in state.scrutinised:
        raise Unavailable(f"the ledger is still reading the rows of an attempt by {name}")
    state.scrutinised.add(name)
    try:
        yield
    finally:
        state.scrutinised.remove(name)
