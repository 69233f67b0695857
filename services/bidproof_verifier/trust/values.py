"""What the trust model is told, and what it answers."""

from dataclasses import dataclass
from typing import NamedTuple


class Witness(NamedTuple):
    agent: str
    owner: str
    family: str | None
    version: str


class Said(NamedTuple):
    """Equal labels are agreeing answers."""

    witness: Witness
    label: str
    # False for an answer that won an auction and had no vote. A low bid would buy it one.
    may_judge: bool = True
    # It was counted for an earlier task, and is only evidence about the others now.
    is_repeat: bool = False


@dataclass(frozen=True, slots=True)
class Ask:
    witness: Witness


@dataclass(frozen=True, slots=True)
class Accept:
    label: str
    confidence: float
    # Before any allowance for shared mistakes. It ranks answers, and is no probability to state.
    support: float


class Reach(NamedTuple):
    """Why few tasks of a scope, or none, can meet a target at present."""

    # A confidence that is in reach, unless known answers have shown nothing yet.
    best: float | None
    known: int
    # Known answers in all, unless the agents miss too many for any number to do.
    needed: int | None


@dataclass(frozen=True, slots=True)
class OutOfReach:
    """The best answer given, which falls short of the confidence asked for."""

    label: str
    confidence: float
    support: float
    # None where other tasks can meet the target.
    reach: Reach | None = None


Decision = Ask | Accept | OutOfReach


class Reliability(NamedTuple):
    """The chance that the next answer is right, with a 95% interval."""

    mean: float
    low: float
    high: float
