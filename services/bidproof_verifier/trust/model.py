"""The records of all agents, the decisions that rest on them, and how they are learned.

A scope is one requester's use of one capability. A requester chooses the inputs, the pool and the
known answers, so nothing that its tasks teach may weigh on another's.
"""

import json
from collections import Counter
from collections.abc import Sequence
from math import log
from random import Random

from bidproof.protocol.tasks import Verify
from bidproof.runtime.core.tables import Table
from bidproof_verifier.trust import probability, rates, update
from bidproof_verifier.trust.records import Record
from bidproof_verifier.trust.scopes import ScopeStats
from bidproof_verifier.trust.values import (
    Accept,
    Ask,
    Decision,
    OutOfReach,
    Reliability,
    Said,
    Witness,
)

RECHECK_HORIZON = 1000
_ANSWERS_TO_STAND_ALONE = 15
# Before a known answer that nobody gave is held against anyone.
_OPINIONS_ON_A_SURPRISE = 3
_LEAST_AUDIT_RATE = 0.05
_AUDITS_PER_RECORD = 8
_MAX_VERSIONS = 4
# Of the likeliest agent's chance to be drawn, so that the worst can still earn their way back.
_LEAST_DRAW_SHARE = 0.02


class Trust:
    def __init__(self) -> None:
        self.scopes: Table[str, ScopeStats] = Table("trust_fields", ScopeStats, "scope")
        self.records: Table[str, Record] = Table("trust_records", Record, "key")
        self._by_owner: dict[tuple[str, str], list[Record]] = {}
        self._by_witness: dict[tuple[str, Witness], Record] = {}

    def restore(self) -> None:
        self._by_owner, self._by_witness = {}, {}
        for record in self.records.values():
            self._by_owner.setdefault((record.scope, record.owner), []).append(record)

    def decide(
        self,
        scope: str,
        said: Sequence[Said],
        available: Sequence[Witness],
        verify: Verify,
        random: Random,
        *,
        audit: bool = False,
        auctioned: bool = False,
        truth: str | None = None,
    ) -> Decision:
        """Accept an answer, ask one more agent, or give up. An audit that nobody can do lapses.

        `auctioned` says that the first witness won an auction, and was not drawn.
        """
        assert verify.confidence is not None
        assert said or available
        heard = {one.witness.owner for one in said}
        room = len(said) <= verify.max_verifiers
        unheard = [witness for witness in available if room and witness.owner not in heard]
        if not said:
            return Ask(self._draw(scope, said, unheard, random))

        label, confidence = self._likeliest(scope, said)
        if auctioned and unheard and self._is_new(scope, said[0].witness):
            # A new name and a low bid cost nothing, so those drawn must be enough without it.
            drawn = self._likeliest(scope, said[1:]) if said[1:] else (None, 0)
            confidence = min(confidence, drawn[1] if drawn[0] == label else 0)
        is_sure = confidence >= verify.confidence
        is_surprise = truth is not None and all(one.label != truth for one in said)
        wanted = _OPINIONS_ON_A_SURPRISE if is_surprise else 1 + audit
        if unheard and not (is_sure and len(heard) >= wanted):
            return Ask(self._draw(scope, said, unheard, random))
        return Accept(label, confidence) if is_sure else OutOfReach(label, confidence)

    def doubts(self, scope: str, said: Sequence[Said], truth: str | None) -> bool:
        """Whether a known answer is taken for a slip: owners agree, and none of them gave it."""
        owners = Counter(label for label, _ in {(one.label, one.witness.owner) for one in said})
        is_contradicted = truth not in (None, *owners) and max(owners.values(), default=0) > 1
        return is_contradicted and self._stats(scope).may_excuse

    def wants_audit(self, scope: str, witness: Witness, random: Random) -> bool:
        right, _ = self._record(scope, witness).counts(self._stats(scope).faith)
        return random.random() < max(_AUDITS_PER_RECORD / (right + 1), _LEAST_AUDIT_RATE)

    def learn(self, scope: str, said: Sequence[Said], truth: str | None = None) -> list[Witness]:
        """Take in a task that has ended, and return the trusted agents that it shows wrong."""
        if said and truth is not None:
            is_doubted = self.doubts(scope, said, truth)
            self.scopes.put(self._stats(scope)).count_known(excused=is_doubted)
            if is_doubted:
                return []
        return self.relearn(scope, said, 0, truth)

    def relearn(
        self, scope: str, said: Sequence[Said], known: int, truth: str | None = None
    ) -> list[Witness]:
        """As `learn`, where the first `known` answers were seen before. `truth` is not doubted."""
        if not said or (truth is None and known >= len(said)):
            return []
        stats = self.scopes.put(self._stats(scope))
        if truth is None and len(said) == 1:
            stats.count_answer(said[0].label, {})
            return []
        records = [self._enrolled(scope, one.witness) for one in said]
        return update.take_in(stats, said, records, known, truth)

    def note(self, scope: str, witness: Witness, right: bool) -> None:
        """Take in a result that was judged by review."""
        record = self._enrolled(scope, witness)
        stats = self._stats(scope)
        if not right and update.is_trusted(stats, record):
            record.disgrace()
        record.count(right, not right, stats.labels, known=False)

    def reliability(self, scope: str, witness: Witness) -> Reliability:
        stats, record = self._stats(scope), self._record(scope, witness)
        return rates.reliability(*record.evidence(stats.faith), probability.flawless(stats, record))

    def weight(self, scope: str, witness: Witness) -> float:
        """For the plain draw: 1 for a clean record however short, and never below 0.1."""
        right, wrong = self._record(scope, witness).counts(self._stats(scope).faith)
        return max(((right + 1) / (right + wrong + 1)) ** 3, 0.1)

    def _likeliest(self, scope: str, said: Sequence[Said]) -> tuple[str, float]:
        stats = self._stats(scope)
        records = [self._record(scope, one.witness) for one in said]
        beliefs = probability.beliefs(stats, said, records)
        label = max((one.label for one in said), key=beliefs.__getitem__)
        if len({one.witness.owner for one in said}) > 1:
            return label, probability.tempered(stats, beliefs[label])
        # A newcomer alone is below any target, however common its label.
        return label, min(beliefs[label], 0.5 if self._is_new(scope, said[0].witness) else 1)

    def _is_new(self, scope: str, witness: Witness) -> bool:
        right, _ = self._record(scope, witness).evidence(self._stats(scope).faith)
        return right < _ANSWERS_TO_STAND_ALONE

    def _draw(
        self, scope: str, said: Sequence[Said], unheard: Sequence[Witness], random: Random
    ) -> Witness:
        if any(self._record(scope, one.witness).has_been_trusted for one in said):
            # If the trusted were checked by the trusted, a clique could keep everyone else out.
            merits = [self.weight(scope, witness) for witness in unheard]
        else:
            merits = [self._merit(scope, witness) for witness in unheard]
        least = _LEAST_DRAW_SHARE * max(merits)
        # An agent of a family that has been heard would add little, so it gets a tenth.
        families = {one.witness.family for one in said} - {None}
        weights = [
            max(merit, least) * (0.1 if witness.family in families else 1)
            for witness, merit in zip(unheard, merits, strict=True)
        ]
        return random.choices(unheard, weights)[0]

    def _merit(self, scope: str, witness: Witness) -> float:
        """Rises steeply with the evidence that one more answer from it would bring."""
        wrong = max(probability.error(self._stats(scope), self._record(scope, witness)), 0.02)
        return max(log((1 - wrong) / wrong), 0.3) ** 4

    def _stats(self, scope: str) -> ScopeStats:
        return self.scopes.get(scope) or ScopeStats(scope)

    def _record(self, scope: str, witness: Witness) -> Record:
        """The witness's record, or the one that it would start with."""
        if record := self._by_witness.get((scope, witness)):
            return record
        key = json.dumps([scope, witness.owner, witness.agent, witness.version])
        if record := self.records.get(key):
            return record
        record = Record(key, scope, witness.agent, witness.owner)
        record.inherit(self._by_owner.get((scope, witness.owner), ()))
        return record

    def _enrolled(self, scope: str, witness: Witness) -> Record:
        """The witness's record, about to change."""
        record = self._record(scope, witness)
        if record.key not in self.records:
            relatives = self._by_owner.setdefault((scope, witness.owner), [])
            versions = [other for other in relatives if other.agent == witness.agent]
            if len(versions) >= _MAX_VERSIONS:
                # Never a bad one before a good one, or new versions would wash it away.
                retired = min(versions, key=lambda other: (other.is_bad(), other.answers))
                relatives.remove(retired)
                self.records.drop(retired.key)
                self._by_witness.clear()
            relatives.append(record)
        self._by_witness[scope, witness] = record
        return self.records.put(record)
