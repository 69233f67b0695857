"""Puts a batch in the market: its limits first, then each task after its files."""

from collections import Counter
from contextlib import suppress
from typing import Any

from bidproof.batch.batch import Batch
from bidproof.batch.bill import LIMIT_OPTIONS, limits_of
from bidproof.batch.current_results import as_they_stand, find_submission
from bidproof.batch.ids import blind_fingerprint
from bidproof.client.client import Client
from bidproof.common.text import counted
from bidproof.errors import Conflict, Invalid, NotFound
from bidproof.protocol.requests import Submitted
from bidproof.protocol.tasks import SETTLED, Task
from bidproof_cli.batches.progress import Meter


async def precheck(client: Client, batch: Batch) -> None:
    """Have the ledger refuse now what it would refuse halfway through."""
    try:
        for page in batch.named_pages():
            await _check_ids(client, page)
    except Conflict as error:
        raise Conflict(
            f"{error}. Nothing was submitted. Put the row back as it was, with any known answer "
            "that it had, or give it a new id; --fresh does the file anew"
        ) from None
    try:
        await client.precheck({}, list(batch.outside_needs), list(batch.turns))
    except (Invalid, NotFound) as error:
        line = batch.outside_needs.get(error.about or "")
        raise Invalid(f"line {line}: {error}" if line else str(error)) from None


async def _check_ids(client: Client, page: list[Task]) -> None:
    """A row that has only gained a known answer is still the task that the market holds."""
    with suppress(Conflict):
        await client.precheck({task.id: task.fingerprint for task in page}, [])
        return
    await client.precheck({t.id: t.fingerprint for t in page if t.expected is None}, [])
    for task in page:
        if task.expected is not None:
            try:
                await client.precheck({task.id: blind_fingerprint(task)}, [])
            except Conflict:
                await client.precheck({task.id: task.fingerprint}, [])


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


class Sender:
    def __init__(self, client: Client, batch: Batch) -> None:
        self._client = client
        self._batch = batch
        # Tasks by what became of them: new, retried, pruned, or the status that they already had.
        self.sent: Counter[str] = Counter()
        self.known_answers_differ = False

    async def send(self) -> None:
        batch = self._batch
        with Meter("submitted", batch.count - batch.repeats) as meter:
            for page in batch.pages():
                await self._upload(page, meter)
                for id, status in await self._submit(page):
                    if batch.plan.retry_failed and await self._has_failed(id, status):
                        with suppress(Conflict):  # it has been retried meanwhile
                            await self._client.retry(id)
                        self.sent["retried"] += 1
                    else:
                        self.sent[status] += 1
                meter.show(self.sent.total())

    def receipt(self) -> str:
        batch, sent = self._batch, self.sent
        settled = sum(sent[status] for status in SETTLED)
        begun = sent["new"] + sent["retried"] + sent["pruned"]
        others = {
            "retried": sent["retried"],
            "done again, as their results were pruned": sent["pruned"],
            "already submitted": sent.total() - begun - settled,
            "failed earlier (--retry-failed tries again)": sent["failed"],
            "disputed earlier": sent["disputed"],
            "cancelled earlier": sent["cancelled"],
            "with the id and content of an earlier row": batch.repeats,
        }
        parts = [f"{sent['new']:,} new"]
        if sent["accepted"]:
            parts.append(f"{counted(sent['accepted'], 'result')} reused")
        parts += [f"{count:,} {what}" for what, count in others.items() if count]
        return f"{counted(batch.count, 'task')} in {batch.submission}: {', '.join(parts)}"

    async def _submit(self, page: list[Task]) -> list[tuple[str, str]]:
        """Each task's id, with `new`, `pruned` or the status that it already had."""
        held: dict[str, str] = {}
        try:
            submitted = await self._client.submit_many(page)
        except Conflict:
            # Known answers are in no id, so they alone can differ. A task keeps what it came with.
            inputs = {task.id: task.input for task in page}
            async for view in as_they_stand(self._client, iter(inputs)):
                if view.input == inputs[view.id]:
                    held[view.id] = view.status
            submitted = await self._client.submit_many([t for t in page if t.id not in held])
            self.known_answers_differ = True
        return [*held.items(), *((task.id, _fate(task)) for task in submitted)]

    async def _has_failed(self, id: str, status: str) -> bool:
        """A dispute counts if nobody disagreed, and it only went unchecked."""
        if status != "disputed":
            return status == "failed"
        error = (await self._client.get(id)).error
        return error is not None and error.failure_class == "timeout"

    async def _upload(self, page: list[Task], meter: Meter) -> None:
        for done, task in enumerate(page, self.sent.total()):
            if task.files:
                meter.show(done)
                await self._batch.attachments.upload(self._client, task)


def _fate(task: Submitted) -> str:
    return "pruned" if task.was_pruned else "new" if task.created else task.status
