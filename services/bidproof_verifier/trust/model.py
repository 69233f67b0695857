"""The records of all agents, the decisions that rest on them, and how they are learned.

A scope is one requester's use of one capability. A requester chooses the inputs, the pool and the
known answers, so nothing that its tasks teach may weigh on another's.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from math import log
from random import Random

from bidproof.protocol.tasks import Verify
from bidproof.runtime.core.tables import Table
from bidproof_verifier.trust import (
    calibration,
    probability,
    prospects,
    rates,
    support,
    sway,
    update,
)
from bidproof_verifier.trust.fallibility import TASKS_ON_TRIAL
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
# Before a known answer that nobody gave is held against anyone.
_OPINIONS_ON_A_SURPRISE = 3
_LEAST_AUDIT_RATE = 0.05
_AUDITS_PER_RECORD = 8
_SOME_FAITH = 0.5
_MAX_VERSIONS = 4
# Of the likeliest agent's chance to be drawn, so that the worst can still earn their way back.
_LEAST_DRAW_SHARE = 0.02


class Trust:
    def __init__(self) -> None:
        self.scopes: Table[str, ScopeStats] = Table("trust_fields", ScopeStats, "scope")
        self.records: Table[str, Record] = Table("trust_records", Record, "key")
        self._by_owner: dict[tuple[str, str], list[Record]] = {}
        self._by_scope: dict[str, dict[str, Record]] = {}
        self._by_witness: dict[tuple[str, Witness], Record] = {}

    def restore(self) -> None:
        self._by_owner, self._by_scope, self._by_witness = {}, {}, {}
        for record in self.records.values():
            self._by_owner.setdefault((record.scope, record.owner), []).append(record)
            self._by_scope.setdefault(record.scope, {})[record.key] = record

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
        stands_for: Mapping[str, float] | None = None,
    ) -> Decision:
        """Accept an answer, ask one more agent, or give up. An audit that nobody can do lapses.

        `auctioned` says that the first witness won an auction, and was not drawn. If `available`
        is a sample, `stands_for` has the number of owners that each of its owners represents.
        """
        assert verify.confidence is not None
        assert said or available
        heard = {one.witness.owner for one in said}
        room = len(said) <= verify.max_verifiers
        unheard = [witness for witness in available if room and witness.owner not in heard]
        if not said:
            return Ask(self._draw(scope, said, unheard, random, stands_for or {}))

        stats, target = self._stats(scope), verify.confidence
        records = [self._record(scope, one.witness) for one in said]
        lead = support.lead(stats, said, records)
        if auctioned and unheard and support.is_new(stats, records[0]):
            # A new name and a low bid cost nothing, so those drawn must be enough without it.
            drawn = support.lead(stats, said[1:], records[1:]) if said[1:] else None
            theirs = drawn.support if drawn and drawn.label == lead.label else 0
            lead = lead._replace(support=min(lead.support, theirs))
        confidence = stats.confidence(lead.support)
        is_sure = confidence >= target
        is_surprise = truth is not None and all(one.label != truth for one in said)
        wanted = _OPINIONS_ON_A_SURPRISE if is_surprise else 1 + audit
        if not unheard or len(heard) < wanted:
            asks = bool(unheard)
        elif not stats.is_hard or (len(heard) == 1 and not is_sure and stats.faith > _SOME_FAITH):
            # On hard work too, a second answer teaches for as long as agreement is worth something.
            asks = not is_sure
        elif truth is not None:
            # Only known answers can show what more support than usual would be worth.
            asks = lead.support < calibration.LEVELS[-1]
        else:
            asks = not is_sure and prospects.could_change(
                stats, said, lead, unheard, verify, partial(self._record, scope)
            )
        if asks:
            return Ask(self._draw(scope, said, unheard, random, stands_for or {}))
        if is_sure:
            return Accept(lead.label, confidence, lead.support)
        reach = stats.calibration.reach(target) if stats.is_hard else None
        return OutOfReach(lead.label, confidence, lead.support, reach)

    def doubts(self, scope: str, said: Sequence[Said], truth: str | None) -> bool:
        """Whether a known answer is taken for a slip: owners agree, and none of them gave it."""
        owners = Counter(label for label, _ in {(one.label, one.witness.owner) for one in said})
        is_contradicted = truth not in (None, *owners) and max(owners.values(), default=0) > 1
        return is_contradicted and self._stats(scope).may_excuse

    def wants_audit(self, scope: str, witness: Witness, random: Random) -> bool:
        stats = self._stats(scope)
        right, _ = self._record(scope, witness).counts(stats.faith)
        rate = max(_AUDITS_PER_RECORD / (right + 1), _LEAST_AUDIT_RATE)
        return random.random() < rate or stats.fallibility.is_in_doubt

    def is_hard(self, scope: str) -> bool:
        return self._stats(scope).is_hard

    def overrated(self, scope: str) -> list[str]:
        """Call it after each lesson. The agents whose agreement was taken at its word in error.

        That is all of them, once, when a scope turns out to be hard. After a long calm it is
        likelier that the work has changed, and what was accepted stands.
        """
        stats = self._stats(scope)
        if not (stats.is_hard and (calm_tasks := stats.fallibility.calm_tasks)):
            return []
        self.scopes.put(stats).fallibility.calm_tasks = 0
        if calm_tasks > TASKS_ON_TRIAL:
            return []
        return sorted({record.agent for record in self._by_scope[scope].values()})

    def learn(self, scope: str, said: Sequence[Said], truth: str | None = None) -> list[Witness]:
        """Take in a task that has ended, and return the trusted agents that it shows wrong."""
        if said and truth is not None:
            is_doubted = self.doubts(scope, said, truth)
            self.scopes.put(self._stats(scope)).count_known(excused=is_doubted)
            if is_doubted:
                # It blames nobody, but on hard work this is just what a shared mistake looks like.
                self._calibrate(scope, said, truth)
                self._stats(scope).fallibility.count_answers(len(said), len(said))
                return []
        return self.relearn(scope, said, 0, truth)

    def relearn(
        self, scope: str, said: Sequence[Said], known: int, truth: str | None = None
    ) -> list[Witness]:
        """As `learn`, where the first `known` answers were seen before. `truth` is not doubted."""
        if not said or (truth is None and known >= len(said)):
            return []
        stats = self.scopes.put(self._stats(scope))
        stats.fallibility.calm_tasks += not (known or stats.is_hard)
        if truth is None and len(said) == 1:
            stats.count_answer(said[0].label, {})
            return []
        records = [self._enrolled(scope, one.witness) for one in said]
        # A later round of a task with a known answer is no second test.
        if truth is not None and known in (0, len(said)):
            self._calibrate(scope, said, truth)
            sway.fit(stats, probability.beliefs(stats, said, records), said, records, truth)
        caught = update.take_in(stats, said, records, known, truth)
        stats.fallibility.review(self._by_scope[scope].values())
        return caught

    def note(self, scope: str, witness: Witness, right: bool) -> None:
        """Take in a result that was judged by review."""
        record = self._enrolled(scope, witness)
        stats = self._stats(scope)
        if not right and update.is_trusted(stats, record):
            record.disgrace()
        record.count(right, not right, stats.labels, known=False)

    def knows(self, scope: str, witness: Witness) -> bool:
        return self._record(scope, witness).key in self.records

    def reliability(self, scope: str, witness: Witness) -> Reliability:
        stats, record = self._stats(scope), self._record(scope, witness)
        return rates.reliability(*record.evidence(stats.faith), probability.flawless(stats, record))

    def weight(self, scope: str, witness: Witness) -> float:
        """For the plain draw: 1 for a clean record however short, and never below 0.1."""
        right, wrong = self._record(scope, witness).counts(self._stats(scope).faith)
        return max(((right + 1) / (right + wrong + 1)) ** 3, 0.1)

    def _calibrate(self, scope: str, said: Sequence[Said], truth: str) -> None:
        """Score what the model would have said, so call it before the truth reaches the records."""
        stats = self._stats(scope)
        leads = support.leads(stats, said, [self._record(scope, one.witness) for one in said])
        stats.calibration.count((lead.support, lead.label == truth) for lead in leads)

    def _draw(
        self,
        scope: str,
        said: Sequence[Said],
        unheard: Sequence[Witness],
        random: Random,
        stands_for: Mapping[str, float],
    ) -> Witness:
        if any(self._record(scope, one.witness).has_been_trusted for one in said):
            # If the trusted were checked by the trusted, a clique could keep everyone else out.
            merits = [self.weight(scope, witness) for witness in unheard]
        else:
            merits = [self.merit(scope, witness) for witness in unheard]
        least = _LEAST_DRAW_SHARE * max(merits)
        # An agent of a family that has been heard would add little, so it gets a tenth.
        families = {one.witness.family for one in said} - {None}
        weights = [
            max(merit, least)
            * stands_for.get(witness.owner, 1)
            * (0.1 if witness.family in families else 1)
            for witness, merit in zip(unheard, merits, strict=True)
        ]
        return random.choices(unheard, weights)[0]

    def merit(self, scope: str, witness: Witness) -> float:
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
                del self._by_scope[scope][retired.key]
                self._by_witness.clear()
            relatives.append(record)
            self._by_scope.setdefault(scope, {})[record.key] = record
        self._by_witness[scope, witness] = record
        return self.records.put(record)
