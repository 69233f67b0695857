"""What the market already holds of a batch, and so which submission the batch belongs to."""

from collections import Counter

from bidproof.batch.batch import Batch
from bidproof.batch.current_results import as_they_stand, find_submission
from bidproof.client.client import Client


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
