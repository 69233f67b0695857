"""What a batch tells its user before the work and after it."""

from collections.abc import Sequence

from bidproof.batch import reuse
from bidproof.batch.batch import Batch
from bidproof.batch.bill import LIMIT_OPTIONS
from bidproof.batch.matching import Matches
from bidproof.batch.tally import Tally
from bidproof.common.text import counted
from bidproof.protocol.submissions import SubmissionView
from bidproof.protocol.tasks import SETTLED
from bidproof.sheets.results import STDOUT

_MOST_REASONS = 8


def what_will_be_done(batch: Batch, matches: Matches) -> list[str]:
    kept, again = matches.kept, matches.again
    ended = sum(kept[status] for status in (*SETTLED, "decided", "retried"))
    reused = kept["accepted"] + kept["decided"]
    parts = [f"{matches.new:,} new"]
    parts += [f"{again.total():,} to do again"] * bool(again)
    parts += [f"{counted(reused, 'result')} reused"] * bool(reused)
    others = {
        "retried": kept["retried"],
        "already submitted": kept.total() - ended,
        "failed earlier (--retry-failed tries again)": kept["failed"],
        "disputed earlier": kept["disputed"],
        "cancelled earlier": kept["cancelled"],
        "with the id and content of an earlier row": batch.repeats,
    }
    parts += [f"{count:,} {what}" for what, count in others.items() if count]
    lines = [f"{counted(batch.count, 'task')} in {batch.submission}: {', '.join(parts)}"]
    lines += [f"  {n:,} again because {why}" for why, n in again.most_common(_MOST_REASONS)]
    if again.keys() - {reuse.FRESH, reuse.PRUNED}:
        lines.append("  An unchanged agent repeats the answers that it has kept, and is not called")
    if kept["decided"] and again:
        lines.append(
            f"  {counted(kept['decided'], 'decision')} kept; --forget-decisions redoes those"
        )
    for name, count in matches.unfinished.items():
        if name != batch.submission:
            lines.append(
                f"{counted(count, 'unfinished task')} came first in {name}, whose limits apply"
            )
    return lines


def where_results_are(batch: Batch, tally: Tally) -> list[str]:
    plan = batch.plan
    lines = [f"Results are in {plan.out}"] if plan.out not in (None, STDOUT) else []
    if tally.files and plan.out_files:
        lines.append(f"Saved {counted(tally.files, 'file')} in {plan.out_files}")
    elif tally.files:
        lines.append(f"The results have {counted(tally.files, 'file')}; --out-files DIR saves them")
    return lines


def how_to_go_on(view: SubmissionView, batch: Batch) -> list[str]:
    if view.paused:
        change = "--resume" + (", or with --retry-failed" if view.counts.get("failed") else "")
    else:
        limits = view.limits.model_dump(exclude_none=True)
        change = "a higher " + " or ".join(o for name, o in LIMIT_OPTIONS.items() if name in limits)
    if view.name != batch.submission:
        command = "resume" if view.paused else "limit"
        step = f"use `bidproof {command}` on {view.name}, with the market running"
    else:
        step = f"run the same command with {change}"
    return [f"Stopped: {view.stopped}", f"To go on, {step}"]


def what_is_lacking(lacking: str | None, tally: Tally) -> list[str]:
    if lacking:
        return [
            f"Stopped waiting: {lacking}",
            "Nothing is lost. Once the agent can work again, run the same command for the results",
        ]
    if tally.blocked and tally.blocked == tally.unfinished and not tally.held:
        tasks = counted(tally.blocked, "task")
        step = "settled" if tally.disputed else "settled, or an approval given,"
        return [f"Stopped waiting: a dispute has to be {step} for {tasks} to start"]
    return []


def how_to_approve(tally: Tally) -> list[str]:
    if not tally.held:
        return []
    return [
        f"Waiting for a person to approve {counted(tally.held, 'task')}",
        f"  {'first at' if tally.held > 1 else 'at'} {tally.first_held}",
        "To approve or refuse, run the same command with --review, which waits for the console",
    ]


def after_a_trial(batch: Batch) -> str:
    options = "--limit and --fresh" if batch.plan.fresh else "--limit"
    return f"Run again without {options} to do the rest; these results are reused"


def how_to_settle(disputed: int, steps: Sequence[str], batch: Batch) -> list[str]:
    if batch.plan.fresh:
        steps = [*steps, "leave out --fresh when you run it again, or the work is done anew"]
    return [f"To settle the {counted(disputed, 'disputed task')}:", *(f"  {s}" for s in steps)]
