"""From a file of tasks to a file of results: what `submit` and `run` have in common."""

import sqlite3
from collections import Counter
from contextlib import ExitStack
from typing import Any

import click

from bidproof.client import Client
from bidproof.errors import BidproofError, Conflict, Invalid, NotFound, SetupError
from bidproof.tasks import SETTLED
from bidproof_cli.batches.batch import Batch
from bidproof_cli.batches.collecting import Collector, identify
from bidproof_cli.batches.drafting import Drafter
from bidproof_cli.batches.naming import Naming
from bidproof_cli.batches.options import hints_of, submit_options, terms_of
from bidproof_cli.batches.progress import Meter
from bidproof_cli.files.reading import STDIN, open_rows
from bidproof_cli.files.writing import STDOUT, check_destination, open_results
from bidproof_cli.terminal import counted, printable

__all__ = ["Batch", "prepare", "submit_batch", "submit_options"]

EXIT_NOT_ALL_ACCEPTED = 1


def prepare(
    options: dict[str, Any], *, salt: str = "", verify_defaults: dict[str, Any] | None = None
) -> Batch:
    """Read and check the whole file, with no server. `salt` goes into every id."""
    file, out = options["file"], options.get("out") or STDOUT
    name = "standard input" if file == STDIN else file
    terms = terms_of(options, verify_defaults or {})
    submission = terms.pop("submission", None)
    check_destination(out, file)
    with ExitStack() as on_failure:
        naming = Naming.of(salt, fresh=bool(options.get("fresh")))
        batch = on_failure.enter_context(Batch(naming, out, submission))
        try:
            with open_rows(file, hints_of(options)) as contents, Meter("rows read") as meter:
                contents.rows = meter.counting(contents.rows)
                batch.fill(contents, Drafter(terms, options.get("id_column")))
        except BidproofError as error:
            raise Invalid(f"{name}: {error}") from None
        except sqlite3.OperationalError as error:
            raise SetupError(f"cannot hold {name} in TMPDIR: {error}") from None
        on_failure.pop_all()
    for note in contents.notes:
        _say(f"{name}: {note}")
    return batch


async def submit_batch(client: Client, batch: Batch, *, wait: bool) -> int:
    """Submit a batch and write its results, or just its ids. Returns the exit status."""
    await _precheck(client, batch)
    sent: Counter[str] = Counter()
    try:
        await _send(client, batch, sent)
        _say(_receipt(batch, sent))
        if not wait:
            _write_ids(batch)
            return 0
        tally = await Collector(client, batch).collect()
    except BidproofError as error:
        if not sent:
            raise
        # The status for an error promises that nothing was submitted.
        _say(f"bidproof: {error}")
        _say(f"The market has {counted(sent.total(), 'task')} of this file; run again to resume.")
        return EXIT_NOT_ALL_ACCEPTED
    for line in tally.summary():
        _say(line)
    if batch.out != STDOUT:
        _say(f"Results are in {batch.out}")
    return EXIT_NOT_ALL_ACCEPTED if tally.not_accepted else 0


async def _precheck(client: Client, batch: Batch) -> None:
    """Have the ledger refuse now what it would refuse halfway through."""
    try:
        for page in batch.named_pages():
            await client.precheck({task.id: task.fingerprint for task in page}, [])
    except Conflict as error:
        raise Conflict(f"{error}. Nothing was submitted; --fresh does the file anew") from None
    try:
        await client.precheck({}, list(batch.outside_needs))
    except (Invalid, NotFound) as error:
        lines = (line for need, line in batch.outside_needs.items() if repr(need) in str(error))
        line = next(lines, None)
        raise Invalid(f"line {line}: {error}" if line else str(error)) from None


async def _send(client: Client, batch: Batch, sent: Counter[str]) -> None:
    with Meter("submitted", batch.count - batch.repeats) as meter:
        for page in batch.pages():
            for task in await client.submit_many(page):
                sent["new" if task.created else task.status] += 1
            meter.show(sent.total())


def _receipt(batch: Batch, sent: Counter[str]) -> str:
    reused = sent["accepted"]
    ended = sum(sent[status] for status in SETTLED) - reused
    under_way = sent.total() - sent["new"] - reused - ended
    parts = [f"{sent['new']:,} new"]
    if reused:
        parts.append(f"{counted(reused, 'result')} reused")
    if under_way:
        parts.append(f"{under_way:,} already under way")
    if ended:
        parts.append(f"{ended:,} not accepted earlier (--fresh does the whole file anew)")
    if batch.repeats:
        parts.append(f"{batch.repeats:,} with the id and content of an earlier row")
    return f"{counted(batch.count, 'task')} in {batch.submission}: {', '.join(parts)}"


def _write_ids(batch: Batch) -> None:
    renames = batch.renames
    with open_results(STDOUT) as write:
        for entry in batch.spool.in_order():
            write(identify(entry, renames))


def _say(line: str) -> None:
    click.echo(printable(line), err=True)
