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


@dataclass(frozen=True, slots=True)
class OutOfReach:
    """The best answer given, which falls short of the confidence asked for."""

    label: str
    confidence: float


Decision = Ask | Accept | OutOfReach


class Reliability(NamedTuple):
    """The chance that the next answer is right, with a 95% interval."""

    mean: float
    low: float
    high: float
