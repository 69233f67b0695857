"""Plays recorded answers to the trust model, which sees each one only by asking for it."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

from bidproof.protocol.tasks import Verify
from bidproof_cli.replay import settle
from bidproof_verifier.trust import RECHECK_HORIZON, Trust

# By item, then by worker.
Answers = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Report:
    """Answers are counted on every item, and the rest on items whose truth was held back."""

    accuracy: float | None
    answers_used: int
    answers_total: int
    disputed: int
    accepted_accuracy: float | None
    accepted_confidence: float | None
    items: int
    known: int
    scored: int


def play(
    answers: Answers, truths: Mapping[str, str], verify: Verify, known_share: float, seed: int
) -> Report:
    random = Random(seed)
    items = sorted(answers)
    random.shuffle(items)
    with_truth = [item for item in items if item in truths]
    known = set(random.sample(with_truth, round(known_share * len(with_truth))))
    settled = _settle_all(answers, items, {item: truths[item] for item in known}, verify, random)
    scored = [
        (outcome, outcome.label == truths[item])
        for item, outcome in settled.items()
        if item in truths and item not in known
    ]
    accepted = [(outcome, right) for outcome, right in scored if outcome.is_accepted]
    return Report(
        accuracy=_mean([right for _, right in scored]),
        answers_used=sum(len(outcome.said) for outcome in settled.values()),
        answers_total=sum(map(len, answers.values())),
        disputed=len(scored) - len(accepted),
        accepted_accuracy=_mean([right for _, right in accepted]),
        accepted_confidence=_mean([one.confidence for one, _ in accepted if one.confidence]),
        items=len(items),
        known=len(known),
        scored=len(scored),
    )


def _settle_all(
    answers: Answers, items: list[str], known: Mapping[str, str], verify: Verify, random: Random
) -> dict[str, settle.Settled]:
    trust = Trust()
    settled: dict[str, settle.Settled] = {}
    accepted: deque[str] = deque(maxlen=RECHECK_HORIZON)
    for item in items:
        truth = known.get(item)
        if verify.confidence:
            settled[item] = settle.by_confidence(trust, answers[item], verify, random, truth)
        else:
            settled[item] = settle.by_vote(trust, answers[item], verify, random)
        trust.learn(settle.SCOPE, settled[item].said, truth)
        if verify.confidence and truth is None and settled[item].is_accepted:
            accepted.append(item)
        if trust.overrated(settle.SCOPE):
            for earlier in list(accepted):
                said = settled[earlier].said
                again = settle.by_confidence(trust, answers[earlier], verify, random, None, said)
                trust.relearn(settle.SCOPE, again.said, len(said))
                settled[earlier] = again
                if not again.is_accepted:
                    accepted.remove(earlier)
    return settled


def _mean(values: list[float]) -> float | None:
    return sum(values) / len(values) if values else None
