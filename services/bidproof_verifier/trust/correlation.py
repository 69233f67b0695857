"""How much of a voice each witness has, given the others who share its mistakes."""

from collections.abc import Sequence
from math import sqrt

from bidproof_verifier.trust.records import Record
from bidproof_verifier.trust.values import Said, Witness

_FAMILY_LIKENESS = 0.6
_MAX_PEERS = 12
_KEPT_PER_ANSWER = 0.995
_DOUBT_ANSWERS = 10


def declared_likeness(one: Witness, other: Witness) -> float:
    if one.owner == other.owner:
        return 1.0
    return _FAMILY_LIKENESS if one.family and one.family == other.family else 0.0


def checked(one: Said, said: Sequence[Said]) -> float:
    """How far the others' answers are a check on this one, from 0 to 1."""
    independence = 0.0
    for other in said:
        independence += 1 - declared_likeness(one.witness, other.witness)
        if independence >= 1:
            return 1.0
    return independence


def _seen_likeness(record: Record, peer: str) -> float:
    """The correlation of two agents' errors on known answers, doubted while those are few."""
    if peer not in record.peers:
        return 0.0
    shared, mine, theirs, both = record.peers[peer]
    spread = mine * (shared - mine) * theirs * (shared - theirs)
    if spread <= 0:
        return 0.0
    return (shared * both - mine * theirs) / sqrt(spread) * shared / (shared + _DOUBT_ANSWERS)


def voices(said: Sequence[Said], records: Sequence[Record]) -> list[float]:
    """Of n agreeing witnesses with likeness r, each counts as 1 / (1 + (n - 1) r)."""
    shares = []
    for place, (one, record) in enumerate(zip(said, records, strict=True)):
        echoes = sum(
            declared_likeness(one.witness, other.witness)
            or _seen_likeness(record, other.witness.agent)
            for elsewhere, other in enumerate(said)
            if elsewhere != place and other.label == one.label
        )
        shares.append(1 / (1 + max(echoes, 0.0)))
    return shares


def count_shared_errors(record: Record, own: Said, said: Sequence[Said], truth: str) -> None:
    missed = own.label != truth
    for other in said[:_MAX_PEERS]:
        peer = other.witness.agent
        if peer == record.agent:
            continue
        if peer not in record.peers and len(record.peers) == _MAX_PEERS:
            del record.peers[min(record.peers, key=lambda name: record.peers[name][0])]
        peer_missed = other.label != truth
        seen = (1, missed, peer_missed, missed and peer_missed)
        before = record.peers.get(peer, [0.0] * 4)
        record.peers[peer] = [
            round(old * _KEPT_PER_ANSWER + new, 3) for old, new in zip(before, seen, strict=True)
        ]
