"""Puts a batch in the market: its limits first, then each new task after its files."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from bidproof.batch.batch import Batch
from bidproof.batch.bill import LIMIT_OPTIONS, limits_of
from bidproof.batch.current_results import find_submission
from bidproof.batch.reporter import Meter
from bidproof.batch.spool import Entry
from bidproof.client.client import Client
from bidproof.errors import Conflict, Invalid, NotFound

# Is told how many rows the market has.
OnPage = Callable[[int], None]


async def precheck(client: Client, batch: Batch) -> None:
    """Have the ledger refuse now what it would refuse halfway through."""
    lines = {batch.spool.id_of(need): line for need, line in batch.outside_needs.items()}
    try:
        await client.precheck({}, list(lines), list(batch.turns))
    except (Invalid, NotFound) as error:
        line = lines.get(error.about or "")
        raise Invalid(f"line {line}: {error}" if line else str(error)) from None


async def set_limits(client: Client, batch: Batch) -> list[str]:
    """Returns what to tell the user. An omitted limit stays: forgetting one must not lift it."""
    plan, submission = batch.plan, client.submission(batch.submission)
    is_new = not await find_submission(client, batch.submission)
    wanted: dict[str, Any] = ({"stop_early": True} if is_new else {}) | plan.limits
    view = await submission.limit(**wanted)
    if view.paused and (plan.resume or plan.retry_failed):
        view = await submission.resume()
    lines = [f"Limits: {', '.join(limits)}"] if (limits := limits_of(view)) else []
    for name, option in LIMIT_OPTIONS.items():
        if name not in plan.limits and (kept := getattr(view.limits, name)) is not None:
            lines.append(f"  {option} {kept} is kept from before; {option} none lifts it")
    return lines


async def send(client: Client, batch: Batch, meter: Meter, on_page: OnPage | None) -> None:
    for page in batch.entries():
        if new := [entry for entry in page if entry.more_json]:
            await _submit(client, batch, new, meter)
        batch.sent += len(page)
        for entry in page:
            if entry.retries:
                with suppress(Conflict):  # it has been retried meanwhile
                    await client.retry(entry.id)
        meter.show(batch.sent)
        if on_page:
            on_page(batch.sent)


async def _submit(client: Client, batch: Batch, entries: list[Entry], meter: Meter) -> None:
    if written := batch.written(entries):
        await client.rows.submit(written)
        return
    tasks = list(map(batch.task, entries))
    for task in tasks:
        if task.files:
            meter.show(batch.sent)
            await batch.attachments.upload(client, task)
    await client.submit_many(tasks)
