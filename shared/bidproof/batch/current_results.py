"""What the market holds of a file's tasks now."""

from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from itertools import islice

from bidproof.client.client import Client
from bidproof.errors import NotFound
from bidproof.protocol.limits import MAX_PAGE_ITEMS
from bidproof.protocol.submissions import SubmissionView
from bidproof.protocol.views import TaskView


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
