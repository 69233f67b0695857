"""Settles one recorded item, by either of the verifier's rules."""

from collections import Counter
from collections.abc import Mapping
from random import Random
from typing import NamedTuple

from bidproof import consensus
from bidproof.tasks import Terms, Verify
from bidproof_verifier.trust import Accept, Ask, Said, Trust, Witness

CAPABILITY = "replay"
_MAX_ROUNDS: int = Terms.model_fields["max_rounds"].default


class Settled(NamedTuple):
    said: list[Said]
    label: str
    is_accepted: bool
    confidence: float | None = None


def by_confidence(
    trust: Trust, recorded: Mapping[str, str], verify: Verify, random: Random
) -> Settled:
    available = _witnesses(recorded)
    said: list[Said] = []
    audit = False
    while True:
        step = trust.decide(CAPABILITY, said, available, verify, random, audit=audit)
        if not isinstance(step, Ask):
            return Settled(said, step.label, isinstance(step, Accept), step.confidence)
        if not said:
            audit = trust.wants_audit(CAPABILITY, step.witness, random)
        available.remove(step.witness)
        said.append(Said(step.witness, recorded[step.witness.agent]))


def by_vote(trust: Trust, recorded: Mapping[str, str], verify: Verify, random: Random) -> Settled:
    """After a rejection, the next worker's answer is the result, and all answers are kept."""
    available = _witnesses(recorded)
    said: list[Said] = []

    def ask() -> None:
        weights = [trust.weight(CAPABILITY, witness) for witness in available]
        witness = random.choices(available, weights)[0]
        available.remove(witness)
        said.append(Said(witness, recorded[witness.agent]))

    def votes(label: str) -> tuple[int, int]:
        return sum(one.label == label for one in said) - 1, len(said) - 1

    def needs_more(label: str) -> bool:
        counted = consensus.tally(*votes(label), verify)
        return counted == "too_few" or (counted == "tie" and len(said) <= verify.max_verifiers)

    for executor in range(min(_MAX_ROUNDS, len(recorded))):
        if executor == len(said):
            ask()
        label = said[executor].label
        while available and needs_more(label):
            ask()
        if consensus.basis(*votes(label), verify):
            return Settled(said, label, is_accepted=True)
    commonest = Counter(one.label for one in said).most_common(1)[0][0]
    return Settled(said, commonest, is_accepted=False)


def _witnesses(recorded: Mapping[str, str]) -> list[Witness]:
    return [Witness(worker, worker, None, "") for worker in sorted(recorded)]
