"""The voting rule: the one copy that the verifier, the receipt checker and `replay` all use.

An auction can be won with a low bid, so the answer that wins one proves nothing. Only owners drawn
at random vote. They are drawn once for a task, and every round's result faces the same ones in the
same order. So however many rounds colluders win, they get one draw: by default they need two of
its first three owners, if all others are right.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Literal, TypeVar

from bidproof.protocol.tasks import Verify

# Logged with each outcome. Under rule 1, a result that was rejected voted in the later rounds.
RULE = 2

# A vote is FOR the result, or is the number of the other answer that it stands for.
FOR, AGAINST = 0, 1
Ballot = Sequence[int]

Answer = TypeVar("Answer")
Tally = Literal["too_few", "pass", "tie", "fail"]
Judgement = Literal["consensus", "majority", "draw", "too_few", "tie", "fail"]
ACCEPTING = ("consensus", "majority")


def ballot_of_answers(
    result: Answer, answers: Iterable[Answer], agree: Callable[[Answer, Answer], bool]
) -> list[int]:
    distinct, ballot = [result], []
    for answer in answers:
        vote = next((n for n, first in enumerate(distinct) if agree(first, answer)), len(distinct))
        if vote == len(distinct):
            distinct.append(answer)
        ballot.append(vote)
    return ballot


def ballot_of_reviews(approvals: Iterable[bool]) -> list[int]:
    return [FOR if approves else AGAINST for approves in approvals]


def judge(ballot: Ballot, verify: Verify, *, can_draw: bool) -> Judgement:
    """What follows from these votes on a result, given in the order of the draw.

    `can_draw` is whether an owner is left who could be asked.
    """
    agreeing, verdicts = ballot.count(FOR), len(ballot)
    if agreeing < verdicts and _is_outvoted(ballot, verify):
        return "fail"
    counted = tally(agreeing, verdicts, verify)
    if counted in ("too_few", "fail"):
        return "draw" if can_draw else counted
    if counted == "tie" and can_draw:
        return "draw" if verdicts < most_verifiers(verify) else "tie"
    return basis(agreeing, verdicts, verify) or "tie"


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


def _is_outvoted(ballot: Ballot, verify: Verify) -> bool:
    """An answer that has once lost stays lost, or each later draw would be another chance.

    It has not lost while its opponents differ among themselves, and it can still overtake them.
    """
    against: Counter[int] = Counter()
    for verdicts, vote in enumerate(ballot, 1):
        if vote != FOR:
            against[vote] += 1
        agreeing = verdicts - against.total()
        if tally(agreeing, verdicts, verify) == "fail":
            left = max(0, most_verifiers(verify) - verdicts)
            has_rival = (
                len(against) == 1 or tally(max(against.values()), verdicts, verify) == "pass"
            )
            if has_rival or tally(agreeing + left, verdicts + left, verify) != "pass":
                return True
    return False


def most_verifiers(verify: Verify) -> int:
    # The executor breaks a tie only once all owners are heard, so one more stands in for it.
    return verify.max_verifiers + (verify.on_tie == "majority")


@lru_cache(maxsize=64)
def _as_written(threshold: float) -> Fraction:
    return Fraction(repr(threshold))
