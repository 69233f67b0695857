"""The voting rule: the one copy that the verifier, the receipt checker and `replay` all use.

An auction can be won with a low bid, so the answer that wins one proves nothing. Only owners drawn
at random vote. They are drawn once for a task, and every round's result faces the same ones in the
same order. So however many rounds colluders win, they get one draw: by default they need two of
its first three owners.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Literal

from bidproof.tasks import Verify

# Logged with each outcome. Under rule 1, a result that was rejected voted in the later rounds.
RULE = 2

Tally = Literal["too_few", "pass", "tie", "fail"]
Judgement = Literal["consensus", "majority", "draw", "too_few", "tie", "fail"]
ACCEPTING = ("consensus", "majority")


def judge(votes: Sequence[bool], verify: Verify, *, can_draw: bool) -> Judgement:
    """What follows from these votes for and against a result, given in the order of the draw.

    `can_draw` is whether an owner is left who could be asked.
    """
    if is_outvoted(votes, verify):
        return "fail"
    counted = tally(sum(votes), len(votes), verify)
    if counted == "too_few":
        return "draw" if can_draw else "too_few"
    if counted == "tie" and can_draw:
        # The executor breaks a tie only once all owners are heard, so one more stands in for it.
        most = verify.max_verifiers + (verify.on_tie == "majority")
        return "draw" if len(votes) < most else "tie"
    return basis(sum(votes), len(votes), verify) or "tie"


def is_outvoted(votes: Sequence[bool], verify: Verify) -> bool:
    """An answer that has once lost stays lost, or each later draw would be another chance."""
    agreeing = 0
    for verdicts, agrees in enumerate(votes, 1):
        agreeing += agrees
        if tally(agreeing, verdicts, verify) == "fail":
            return True
    return False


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


def basis(agreeing: int, verdicts: int, verify: Verify) -> Literal["consensus", "majority"] | None:
    """On what grounds a result is accepted if no more verdicts come, or None if it is not."""
    counted = tally(agreeing, verdicts, verify)
    if counted == "pass":
        return "consensus"
    return "majority" if counted == "tie" and verify.on_tie == "majority" else None


@lru_cache(maxsize=64)
def _as_written(threshold: float) -> Fraction:
    return Fraction(repr(threshold))
