"""Counts by the minute, so that a chart need not read the events."""

from bidproof.runtime.core.step import Step
from bidproof_ledger.rows import ActivityRow
from bidproof_ledger.state import LedgerState


def note(state: LedgerState, step: Step, requester: str, what: str, amount: int = 1) -> None:
    row = state.this_minute.get(requester)
    if row is None or row.key not in state.activity.written:
        minute = int(step.now // 60)
        if row is None or row.minute != minute:
            row = state.this_minute[requester] = ActivityRow(step.new_id(), requester, minute)
        state.activity.put(row)
    row.counts[what] = row.counts.get(what, 0) + amount
