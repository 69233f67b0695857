"""The children of a batch's rows with `for_each`. They are no rows, but can hold one up."""

from collections.abc import AsyncIterator, Iterator
from contextlib import suppress

from bidproof.batch.current_results import as_they_stand
from bidproof.client.client import Client
from bidproof.errors import Conflict
from bidproof.protocol.tasks import UNCHECKED
from bidproof.protocol.views import TaskView


def disputed_children(view: TaskView) -> dict[str, int]:
    """By id, the place of each one's item."""
    children = enumerate(view.children)
    return {child.id: place for place, child in children if child.status == "disputed"}


async def disputes_among(client: Client, ids: Iterator[str]) -> AsyncIterator[str]:
    """The ids of those of these tasks, and of their children, that are disputed."""
    async for view in as_they_stand(client, ids):
        for id in [view.id] if view.status == "disputed" else disputed_children(view):
            yield id


async def retry_children(client: Client, ids: Iterator[str]) -> None:
    """Of the rows that have not failed yet, since they wait for other children."""
    async for view in as_they_stand(client, ids):
        if view.status != "blocked":
            continue
        stopped = (child.id for child in view.children if child.status in ("failed", "disputed"))
        async for child in as_they_stand(client, stopped):
            # As with a row, a dispute counts as a failure if it only went unchecked.
            if child.error and (child.status == "failed" or child.error.failure_class in UNCHECKED):
                with suppress(Conflict):  # it has been retried meanwhile
                    await client.retry(child.id)
