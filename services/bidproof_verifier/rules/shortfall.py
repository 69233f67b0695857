"""Tells the requester why a task fell short of its confidence, and what would help."""

from math import floor

from bidproof.common.text import counted
from bidproof.protocol.reach import OUT_OF_REACH
from bidproof_verifier.trust import OutOfReach, Reach


def explain(decision: OutOfReach, target: float) -> str:
    short = f"the best answer has a probability of {decision.confidence:.3f}, below {target}"
    return f"{short}. {OUT_OF_REACH}{_advice(decision.reach, target)}" if decision.reach else short


def _advice(reach: Reach, target: float) -> str:
    if reach.best:
        shown = f"going by {counted(reach.known, 'known answer')}, a confidence of "
        shown += f"{floor(reach.best * 100) / 100} is in reach"
    else:
        shown = "these agents often err, so their agreement proves little without known answers"
    if reach.needed:
        step = f"{target} needs {reach.needed:,} known answers or more, and there are "
        step += f"{reach.known:,} so far. Give them with --expected-column, or as `expected`"
    else:
        step = f"The agents miss too many for {target}: lower it, or add a better agent"
    return f"{shown}. {step}"
