"""The rule that turns verdicts into an outcome."""

from fractions import Fraction
from functools import lru_cache
from typing import Literal

from bidproof.tasks import Verify

Tally = Literal["too_few", "pass", "tie", "fail"]


def tally(agreeing: int, verdicts: int, verify: Verify) -> Tally:
    """A tie is a share exactly on the threshold. A threshold of 1 means all, and has no ties."""
    if verdicts < verify.min_verifiers:
        return "too_few"
    if agreeing == verdicts:
        return "pass"
    needed = _as_written(verify.threshold) * verdicts
    if agreeing == needed:
        return "tie"
    return "pass" if agreeing > needed else "fail"


def basis(agreeing: int, verdicts: int, verify: Verify) -> str | None:
    """On what grounds a result is accepted if no more verdicts come, or None if it is not."""
    counted = tally(agreeing, verdicts, verify)
    if counted == "pass":
        return "consensus"
    return "majority" if counted == "tie" and verify.on_tie == "majority" else None


@lru_cache(maxsize=64)
def _as_written(threshold: float) -> Fraction:
    return Fraction(repr(threshold))
