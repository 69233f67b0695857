"""One run: waves of faults over steady work, a probe after each, and then the checker."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field

from chaos import checker
from chaos.requester import Requester

_TASKS_PER_SECOND = 10
# Work that stands still for this long is taken to be stuck for good.
_STUCK_SECONDS = 60


@dataclass
class Report:
    # Each fault's kind, and the seconds from its repair until a new task had ended.
    recoveries: list[tuple[str, float]] = field(default_factory=list)
    violations: list[str] = field(default_factory=list)
    statuses: Counter = field(default_factory=Counter)
    over_http: int = 0
    lies_outvoted: int = 0


async def run(rig, waves, fault_count, seed, say=print):
    """Go on until `fault_count` faults have struck, the waves run out, or work is stuck."""
    report = Report()
    async with Requester.working(rig, seed, _TASKS_PER_SECOND) as requester:
        await asyncio.wait_for(requester.probe(), _STUCK_SECONDS)
        for wave in waves:
            repairs = await _strike(rig, wave)
            struck = ", ".join(str(fault) for fault, _ in repairs)
            try:
                await asyncio.wait_for(requester.probe(), _STUCK_SECONDS)
            except TimeoutError:
                report.violations.append(f"no work flowed for {_STUCK_SECONDS} s after {struck}")
                break
            recoveries = [(fault.kind, time.monotonic() - at) for fault, at in repairs]
            report.recoveries += recoveries
            slowest = max((seconds for _, seconds in recoveries), default=0)
            say(
                f"{time.strftime('%X', time.gmtime())} {len(report.recoveries):4} faults, "
                f"flowing {slowest:4.1f} s after {wave.seconds:.1f} s of: {struck}"
            )
            if len(report.recoveries) >= fault_count or _dead(rig):
                break
            await requester.keep_checkpoint()
        await requester.finish(_STUCK_SECONDS)
        books = await requester.read_books(rig.admin)
    report.violations += [f"{name} died of its own accord" for name in _dead(rig)]
    report.violations += checker.violations(requester.told, books)
    report.statuses.update(task.status for task in books.tasks.values())
    report.over_http = requester.told.acknowledged_over_http
    votes = (vote for event in books.endings for vote in event.detail.get("votes", ()))
    report.lies_outvoted = sum(not vote["agrees"] for vote in votes)
    return report


async def _strike(rig, wave):
    """Return each fault that struck, with the moment of its repair."""
    ends_at = time.monotonic() + wave.seconds
    repairs = []

    async def strike(fault):
        await asyncio.sleep(fault.delay)
        async with fault.cause(rig, *fault.victims, **fault.options):
            await asyncio.sleep(ends_at - time.monotonic())
        repairs.append((fault, time.monotonic()))

    async with asyncio.TaskGroup() as group:
        for fault in wave.faults:
            group.create_task(strike(fault))
    return repairs


def _dead(rig):
    return [name for name, process in rig.processes.items() if not process.running]
