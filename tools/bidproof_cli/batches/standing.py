"""What the market already holds of a batch, and so which submission the batch belongs to."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from itertools import islice

from bidproof.client import Client
from bidproof.errors import NotFound
from bidproof.limits import MAX_PAGE_ITEMS
from bidproof.submissions import SubmissionView
from bidproof.views import TaskView
from bidproof_cli.batches.batch import Batch


async def as_they_stand(client: Client, ids: Iterator[str]) -> AsyncIterator[TaskView]:
    """The tasks that the market has of these, in order, without waiting for any."""
    while page := list(islice(ids, MAX_PAGE_ITEMS)):
        while page:
            reply = await client.look_up(page)
            left_out = set(reply.left_out)
            answered = next((n for n, id in enumerate(page) if id in left_out), len(page))
            for id in page[:answered]:
                if id in reply.tasks:
                    yield reply.tasks[id]
            page = page[answered:]


async def find_submission(client: Client, name: str) -> SubmissionView | None:
    with suppress(NotFound):
        return await client.submission(name).get()
    return None


async def join_submission(client: Client, batch: Batch) -> Counter[str]:
    """Settle the batch's submission, and count its unfinished tasks that are in others.

    A task stays in the submission that it first came in. So a file that was renamed, copied or
    piped goes on in its old one: a new one would have a budget and none of the work.
    """
    held: Counter[str] = Counter()
    unfinished: Counter[str] = Counter()
    async for task in as_they_stand(client, batch.spool.ids()):
        if task.submission:
            held[task.submission] += 1
            if not task.settled or (batch.plan.retry_failed and task.status == "failed"):
                unfinished[task.submission] += 1
    for name, shared in [] if batch.plan.submission else held.most_common(1):
        earlier = await find_submission(client, name)
        if earlier and 2 * shared > min(batch.count, sum(earlier.counts.values())):
            batch.submission = name
    del unfinished[batch.submission]
    return unfinished
