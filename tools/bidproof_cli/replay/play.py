"""Plays recorded answers to the trust model, which sees each one only by asking for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

from bidproof.protocol.tasks import Verify
from bidproof_cli.replay import settle
from bidproof_verifier.trust import Trust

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
    random, trust = Random(seed), Trust()
    items = sorted(answers)
    random.shuffle(items)
    with_truth = [item for item in items if item in truths]
    known = set(random.sample(with_truth, round(known_share * len(with_truth))))
    used = 0
    scored: list[tuple[settle.Settled, bool]] = []
    for item in items:
        truth = truths[item] if item in known else None
        if verify.confidence:
            outcome = settle.by_confidence(trust, answers[item], verify, random, truth)
        else:
            outcome = settle.by_vote(trust, answers[item], verify, random)
        used += len(outcome.said)
        trust.learn(settle.SCOPE, outcome.said, truth)
        if item in truths and item not in known:
            scored.append((outcome, outcome.label == truths[item]))
    accepted = [(outcome, right) for outcome, right in scored if outcome.is_accepted]
    return Report(
        accuracy=_mean([right for _, right in scored]),
        answers_used=used,
        answers_total=sum(map(len, answers.values())),
        disputed=len(scored) - len(accepted),
        accepted_accuracy=_mean([right for _, right in accepted]),
        accepted_confidence=_mean([one.confidence for one, _ in accepted if one.confidence]),
        items=len(items),
        known=len(known),
        scored=len(scored),
    )


def _mean(values: list[float]) -> float | None:
    return sum(values) / len(values) if values else None
