"""From a file of tasks to a file of results: what `submit` and `run` have in common."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from bidproof.batch.batch import Batch
from bidproof.batch.bill import LIMIT_OPTIONS, bill, projection
from bidproof.batch.ids import Naming
from bidproof.batch.known_answers import KnownAnswers
from bidproof.batch.resume import join_submission
from bidproof.batch.row_fields import Drafter
from bidproof.client.client import Client
from bidproof.common.text import counted
from bidproof.errors import BidproofError, Invalid, SetupError
from bidproof.protocol.submissions import SubmissionView
from bidproof.sheets.formats import STDIN, open_rows
from bidproof.sheets.results import STDOUT, open_results
from bidproof.sheets.scratch import using_scratch_databases
from bidproof_cli.batches.collect import Collector, identify
from bidproof_cli.batches.options import hints_of, plan_of, submit_options, terms_of
from bidproof_cli.batches.progress import Meter
from bidproof_cli.batches.send import Sender, precheck, set_limits
from bidproof_cli.output.terminal import say

__all__ = ["Batch", "prepare", "submit_batch", "submit_options"]

EXIT_NOT_ALL_ACCEPTED = 1


def prepare(
    options: dict[str, Any], *, salt: str = "", verify_defaults: dict[str, Any] | None = None
) -> Batch:
    """Read and check the whole file, with no server. `salt` goes into every id."""
    file = options["file"]
    name, source = ("standard input", None) if file == STDIN else (file, Path(file))
    terms = terms_of(options, verify_defaults or {})
    terms.pop("submission", None)
    plan = plan_of(options)
    known = KnownAnswers(options.get("expected_column"), options.get("expected_as"))
    drafter = Drafter(terms, options.get("id_column"), known)
    with ExitStack() as on_failure:
        naming = Naming.of(salt, fresh=bool(options.get("fresh")))
        try:
            with (
                using_scratch_databases(),
                open_rows(file, hints_of(options)) as contents,
                Meter("rows read") as meter,
            ):
                batch = on_failure.enter_context(Batch(source, drafter, naming, plan))
                contents.rows = meter.counting(contents.rows)
                batch.fill(contents)
                contents.notes += known.remarks()
        except SetupError:
            raise  # no fault of the file's
        except BidproofError as error:
            raise Invalid(f"{name}: {error}") from None
        on_failure.pop_all()
    say(*(f"{name}: {note}" for note in contents.notes))
    return batch


async def submit_batch(
    client: Client, batch: Batch, *, wait: bool, settling_steps: Sequence[str]
) -> int:
    """Submit a batch and write its results, or just its ids. Returns the exit status.

    `settling_steps` tell the user what to do if tasks end disputed. The last gets the results.
    """
    await precheck(client, batch)
    elsewhere = await join_submission(client, batch)
    limits = await set_limits(client, batch)
    sender = Sender(client, batch)
    try:
        await sender.send()
        say(sender.receipt(), *limits)
        if sender.known_answers_differ:
            say(
                "Some rows were submitted earlier with another known answer, or none, and the "
                "market keeps them as they were. --fresh does the file anew with these answers"
            )
        for name, count in elsewhere.items():
            say(f"{counted(count, 'unfinished task')} came first in {name}, whose limits apply")
        if wait:
            submissions = {batch.submission, *batch.named, *elsewhere}
            return await _finish(client, batch, submissions, settling_steps)
        _write_ids(batch)
        if (view := await client.submission(batch.submission).get()).stopped:
            say(*_how_to_go_on(view, batch))
        return 0
    except BidproofError as error:
        if not (sent := sender.sent.total()):
            raise
        # The status for an error promises that nothing was submitted.
        say(f"bidproof: {error}")
        say(f"The market has {counted(sent, 'task')} of this file; run again to resume.")
        return EXIT_NOT_ALL_ACCEPTED


async def _finish(
    client: Client, batch: Batch, submissions: set[str], settling_steps: Sequence[str]
) -> int:
    collector = Collector(client, batch, submissions)
    tally = await collector.collect()
    view = await client.submission(batch.submission).get()
    say(*tally.summary(), *bill(view))
    if batch.plan.out != STDOUT:
        say(f"Results are in {batch.plan.out}")
    if tally.files and batch.plan.out_files:
        say(f"Saved {counted(tally.files, 'file')} in {batch.plan.out_files}")
    elif tally.files:
        say(f"The results have {counted(tally.files, 'file')}; --out-files DIR saves them")
    if tally.unfinished or tally.auditing:
        for stopped in collector.stopped:
            say(*_how_to_go_on(stopped, batch))
        if collector.lacking:
            say(f"Stopped waiting: {collector.lacking}")
            say("Nothing is lost. Once the agent is back, run the same command for the results")
    elif batch.count < batch.rows:
        say(*projection(view, batch.rows))
        if not batch.is_fresh:
            say("Run again without --limit to do the rest; these results are reused")
    if tally.disputed:
        say(*_how_to_settle(tally.disputed, settling_steps, batch))
    return EXIT_NOT_ALL_ACCEPTED if tally.not_accepted or tally.auditing else 0


def _how_to_go_on(view: SubmissionView, batch: Batch) -> list[str]:
    if view.paused:
        change = "--resume" + (", or with --retry-failed" if view.counts.get("failed") else "")
    else:
        limits = view.limits.model_dump(exclude_none=True)
        change = "a higher " + " or ".join(o for name, o in LIMIT_OPTIONS.items() if name in limits)
    if view.name != batch.submission or batch.is_fresh:
        command = "resume" if view.paused else "limit"
        step = f"use `bidproof {command}` on {view.name}, with the market running"
    else:
        step = f"run the same command with {change}"
    return [f"Stopped: {view.stopped}", f"To go on, {step}"]


def _how_to_settle(disputed: int, steps: Sequence[str], batch: Batch) -> list[str]:
    if batch.is_fresh:
        download = "download the results from the console, since --fresh would do the work anew"
        steps = [*steps[:-1], download]
    numbered = (f"  {number}. {step}" for number, step in enumerate(steps, 1))
    return [f"To settle the {counted(disputed, 'disputed task')}:", *numbered]


def _write_ids(batch: Batch) -> None:
    renames = batch.renames
    with open_results(STDOUT) as write:
        for entry in batch.spool.in_order():
            write(identify(entry, renames))
