"""Settles one recorded item, by either of the verifier's rules."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, islice
from operator import eq
from random import Random
from typing import NamedTuple

from bidproof.protocol import consensus
from bidproof.protocol.tasks import Terms, Verify
from bidproof_verifier.trust import Accept, Ask, Said, Trust, Witness

SCOPE = "replay"
_MAX_ROUNDS: int = Terms.model_fields["max_rounds"].default


class Settled(NamedTuple):
    said: list[Said]
    label: str
    is_accepted: bool
    confidence: float | None = None
    # It ranks items better than the confidence, which rises as known answers come in.
    support: float | None = None


def by_confidence(
    trust: Trust,
    recorded: Mapping[str, str],
    verify: Verify,
    random: Random,
    known: str | None,
    earlier: Sequence[Said] = (),
) -> Settled:
    """For a recheck, `earlier` holds the answers that were bought before."""
    said = list(earlier)
    heard = {one.witness for one in said}
    available = [witness for witness in _witnesses(recorded) if witness not in heard]
    audit = False
    while True:
        step = trust.decide(SCOPE, said, available, verify, random, audit=audit, truth=known)
        if not isinstance(step, Ask):
            is_accepted = isinstance(step, Accept)
            return Settled(said, step.label, is_accepted, step.confidence, step.support)
        if not said:
            audit = trust.wants_audit(SCOPE, step.witness, random)
        available.remove(step.witness)
        said.append(Said(step.witness, recorded[step.witness.agent]))


def by_vote(trust: Trust, recorded: Mapping[str, str], verify: Verify, random: Random) -> Settled:
    """There are no bids, so chance picks the first executor. Then each verifier has a round."""
    available = _witnesses(recorded)

    def ask() -> Said:
        weights = [trust.weight(SCOPE, witness) for witness in available]
        witness = random.choices(available, weights)[0]
        available.remove(witness)
        return Said(witness, recorded[witness.agent])

    first = ask()
    drawn: list[Said] = []

    def is_accepted(result: Said) -> bool:
        while True:
            labels = [one.label for one in drawn if one is not result]
            ballot = consensus.ballot_of_answers(result.label, labels, eq)
            judged = consensus.judge(ballot, verify, can_draw=bool(available))
            if judged != "draw":
                break
            drawn.append(ask())
        if judged != "consensus" and not available and first.label != result.label:
            judged = consensus.judge([*ballot, consensus.AGAINST], verify, can_draw=False)
        return judged in consensus.ACCEPTING

    for result in islice(chain([first], drawn), _MAX_ROUNDS):
        if is_accepted(result):
            return Settled([first, *drawn], result.label, is_accepted=True)
    commonest = Counter(one.label for one in (first, *drawn)).most_common(1)[0][0]
    return Settled([first, *drawn], commonest, is_accepted=False)


def _witnesses(recorded: Mapping[str, str]) -> list[Witness]:
    return [Witness(worker, worker, None, "") for worker in sorted(recorded)]
