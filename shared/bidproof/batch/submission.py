"""Which submission a batch belongs to, and which of that submission's tasks no longer count."""

from itertools import chain

from bidproof.batch.batch import Batch
from bidproof.batch.current_results import as_they_stand, find_submission
from bidproof.batch.ids import submission_name
from bidproof.batch.matching import Matches
from bidproof.client.client import Client
from bidproof.protocol.batch_rows import Layout
from bidproof.protocol.limits import MAX_ID_CHARS, MAX_PAGE_ITEMS


async def settle_submission(client: Client, batch: Batch, matches: Matches) -> None:
    """A file that was renamed, copied or piped goes on in its old submission.

    A task stays in the one that it first came in, so a new one would have a budget and none of the
    work. A part of another file is not that file, and has a submission of its own.
    """
    if batch.plan.submission:
        return
    if matches.fresh:
        batch.submission = submission_name(batch.label, matches.fresh)
        return
    if await find_submission(client, batch.submission):
        return
    for name, shared in matches.known.most_common(1):
        size = (
            sum(earlier.row_counts.values())
            if (earlier := await find_submission(client, name))
            else 0
        )
        is_edit = size - shared <= matches.new or batch.count < batch.rows
        if earlier and is_edit and 2 * shared > min(batch.count, size):
            batch.submission = name


async def retire_old_tasks(client: Client, batch: Batch) -> None:
    """Those that rows no longer match, and those of rows that were edited or removed."""
    spool, name = batch.spool, batch.submission
    if is_whole_submission(batch):
        async for page in client.rows.listed(name):
            for id, submission in await _submissions_of(client, spool.unmatched(page.ids)):
                spool.note_change(id, submission)
    await client.rows.supersede(
        spool.changes(name, restored=False), spool.changes(name, restored=True)
    )


async def list_rows(client: Client, batch: Batch, *, is_awaited: bool) -> None:
    """Tell the ledger which tasks stand for the rows, for a download or the next edit."""
    others: list[str] = []
    if is_partial := not is_whole_submission(batch):
        pages = [page async for page in client.rows.listed(batch.submission)]
        if pages and not (pages[0].layout.is_partial or batch.plan.submission):
            return  # a trial of a file that is listed whole
        # The list is all that ties a reused task to a submission that it did not come in.
        others = [id for page in pages for id in batch.spool.untouched(page.ids)]
    names = next(iter(batch.columns.values()), [])[:MAX_PAGE_ITEMS]
    known = batch.drafter.known.column
    layout = Layout(
        separator=batch.separator,
        # A column that is left out takes its place from the rows that have it.
        columns=list(filter(_is_storable, names)),
        is_awaited=is_awaited and not is_partial,
        is_partial=is_partial,
        file_rows=_rows_in_all(batch, len(others)),
        known_column=known if known and _is_storable(known) else None,
    )
    await client.rows.list(batch.submission, chain(others, batch.spool.ids()), layout)


def _rows_in_all(batch: Batch, others: int) -> int:
    """Without a name, the other rows are those of a longer trial of the same file."""
    return batch.rows + others * bool(batch.plan.submission)


def _is_storable(column: str) -> bool:
    return 0 < len(column) <= MAX_ID_CHARS and "\0" not in column


def is_whole_submission(batch: Batch) -> bool:
    """A trial is only a part of one, and one that the user names may hold several files."""
    return batch.count == batch.rows and not batch.plan.submission


async def _submissions_of(client: Client, ids: list[str]) -> list[tuple[str, str]]:
    views = as_they_stand(client, iter(ids))
    return [(view.id, view.submission) async for view in views if view.submission]
