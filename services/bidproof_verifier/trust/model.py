"""The records of all agents, the decisions that rest on them, and how they are learned."""

import json
from collections.abc import Sequence
from math import log
from random import Random

from bidproof.runtime.tables import Table
from bidproof.tasks import Verify
from bidproof_verifier.trust import learning, rates, weighing
from bidproof_verifier.trust.fields import Field
from bidproof_verifier.trust.records import Record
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
_LEAST_AUDIT_RATE = 0.05
_AUDITS_PER_RECORD = 8
_MAX_VERSIONS = 4
# Of the likeliest agent's chance to be drawn, so that the worst can still earn their way back.
_LEAST_DRAW_SHARE = 0.02


class Trust:
    def __init__(self) -> None:
        self.fields: Table[str, Field] = Table("trust_fields", Field, "capability")
        self.records: Table[str, Record] = Table("trust_records", Record, "key")
        self._by_owner: dict[tuple[str, str], list[Record]] = {}
        self._by_witness: dict[tuple[str, Witness], Record] = {}

    def restore(self) -> None:
        self._by_owner, self._by_witness = {}, {}
        for record in self.records.values():
            self._by_owner.setdefault((record.capability, record.owner), []).append(record)

    def decide(
        self,
        capability: str,
        said: Sequence[Said],
        available: Sequence[Witness],
        verify: Verify,
        random: Random,
        *,
        audit: bool = False,
    ) -> Decision:
        """Accept an answer, ask one more agent, or give up. An audit that nobody can do lapses."""
        assert verify.confidence is not None
        assert said or available
        heard = {one.witness.owner for one in said}
        room = len(said) <= verify.max_verifiers
        unheard = [witness for witness in available if room and witness.owner not in heard]
        if not said:
            return Ask(self._draw(capability, said, unheard, random))
        field = self._field(capability)
        records = [self._record(capability, one.witness) for one in said]
        beliefs = weighing.beliefs(field, said, records)
        label = max((one.label for one in said), key=beliefs.__getitem__)
        alone = len(heard) == 1
        confidence = beliefs[label] if alone else weighing.tempered(field, beliefs[label])
        if alone and records[0].evidence(field.faith)[0] < _ANSWERS_TO_STAND_ALONE:
            confidence = min(confidence, 0.5)  # below any target, however common its label
        if confidence >= verify.confidence:
            if not (audit and alone and unheard):
                return Accept(label, confidence)
        elif not unheard:
            return OutOfReach(label, confidence)
        return Ask(self._draw(capability, said, unheard, random))

    def wants_audit(self, capability: str, witness: Witness, random: Random) -> bool:
        right, _ = self._record(capability, witness).counts(self._field(capability).faith)
        return random.random() < max(_AUDITS_PER_RECORD / (right + 1), _LEAST_AUDIT_RATE)

    def learn(
        self, capability: str, said: Sequence[Said], truth: str | None = None
    ) -> list[Witness]:
        """Take in a task that has ended, and return the trusted agents that it shows wrong."""
        return self.relearn(capability, said, 0, truth)

    def relearn(
        self, capability: str, said: Sequence[Said], known: int, truth: str | None = None
    ) -> list[Witness]:
        """As `learn`, where the first `known` answers were learned from before."""
        if not said or (truth is None and known >= len(said)):
            return []
        field = self.fields.put(self._field(capability))
        if truth is None and len(said) == 1:
            field.count_answer(said[0].label, {})
            return []
        records = [self._enrolled(capability, one.witness) for one in said]
        return learning.take_in(field, said, records, known, truth)

    def note(self, capability: str, witness: Witness, right: bool) -> None:
        """Take in a result that was judged by review."""
        record = self._enrolled(capability, witness)
        field = self._field(capability)
        if not right and learning.is_trusted(field, record):
            record.disgrace()
        record.count(right, not right, field.labels, known=False)

    def reliability(self, capability: str, witness: Witness) -> Reliability:
        field, record = self._field(capability), self._record(capability, witness)
        return rates.reliability(*record.evidence(field.faith), weighing.flawless(field, record))

    def weight(self, capability: str, witness: Witness) -> float:
        """For the plain draw: 1 for a clean record however short, and never below 0.1."""
        right, wrong = self._record(capability, witness).counts(self._field(capability).faith)
        return max(((right + 1) / (right + wrong + 1)) ** 3, 0.1)

    def _draw(
        self, capability: str, said: Sequence[Said], unheard: Sequence[Witness], random: Random
    ) -> Witness:
        if any(self._record(capability, one.witness).has_been_trusted for one in said):
            # If the trusted were checked by the trusted, a clique could keep everyone else out.
            merits = [self.weight(capability, witness) for witness in unheard]
        else:
            merits = [self._merit(capability, witness) for witness in unheard]
        least = _LEAST_DRAW_SHARE * max(merits)
        families = {one.witness.family for one in said} - {None}
        weights = [
            max(merit, least) * (0.1 if witness.family in families else 1)
            for witness, merit in zip(unheard, merits, strict=True)
        ]
        return random.choices(unheard, weights)[0]

    def _merit(self, capability: str, witness: Witness) -> float:
        """Rises steeply with the evidence that one more answer from it would bring."""
        wrong = max(
            weighing.error(self._field(capability), self._record(capability, witness)), 0.02
        )
        return max(log((1 - wrong) / wrong), 0.3) ** 4

    def _field(self, capability: str) -> Field:
        return self.fields.get(capability) or Field(capability)

    def _record(self, capability: str, witness: Witness) -> Record:
        """The witness's record, or the one that it would start with."""
        if record := self._by_witness.get((capability, witness)):
            return record
        key = json.dumps([capability, witness.owner, witness.agent, witness.version])
        if record := self.records.get(key):
            return record
        record = Record(key, capability, witness.agent, witness.owner)
        record.inherit(self._by_owner.get((capability, witness.owner), ()))
        return record

    def _enrolled(self, capability: str, witness: Witness) -> Record:
        """The witness's record, about to change."""
        record = self._record(capability, witness)
        if record.key not in self.records:
            relatives = self._by_owner.setdefault((capability, witness.owner), [])
            versions = [other for other in relatives if other.agent == witness.agent]
            if len(versions) >= _MAX_VERSIONS:
                # Never a bad one before a good one, or new versions would wash it away.
                retired = min(versions, key=lambda other: (other.is_bad(), other.answers))
                relatives.remove(retired)
                self.records.drop(retired.key)
                self._by_witness.clear()
            relatives.append(record)
        self._by_witness[capability, witness] = record
        return self.records.put(record)
