"""How likely each label of a row is if agents err independently, each in its own way.

The agents' error rates are fitted by expectation-maximisation, after Dawid and Skene. Agents do
share mistakes, so the result is overconfident, and `best_answers` corrects it by the truths.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from math import exp, log
from typing import NamedTuple

Answers = tuple[tuple[str, str], ...]  # agent and label, sorted
Scores = dict[str | None, float]  # log odds of labels; None stands for every other label

_ROUNDS = 12
_MOST_CLASSES = 6  # with more labels than this, an agent has one error rate for all
_RARE = 0.02  # the share of answers that may lie outside the classes
_MOST_CHOICES = 10  # wrong answers coincide at least as often as among so many labels
_USUAL_ACCURACY = 0.7
_AGENT_PRIOR = 4.0  # in answers: how firmly an agent is held to the usual accuracy
_CLASS_PRIOR = 4.0  # in answers: how firmly its errors on one class are held to its own accuracy


class Case(NamedTuple):
    """All that is known of a row. Rows that are alike are computed once."""

    answers: Answers
    truth: str | None


def label_scores(cases: Mapping[Case, int]) -> list[Scores]:
    """For each case, given with its number of rows. A row's own truth is kept out of its score."""
    labels: Counter[str] = Counter()
    for case, rows in cases.items():
        for _, label in case.answers:
            labels[label] += rows
    ranked = sorted(labels, key=lambda label: (-labels[label], label))
    rare = labels.total()
    for count, label in enumerate(ranked[:_MOST_CLASSES], 1):
        rare -= labels[label]
        if count > 1 and rare <= _RARE * labels.total():
            return _by_class(cases, ranked[:count])
    return _by_accuracy(cases, min(max(len(labels), 2), _MOST_CHOICES))


def shares(scores: Sequence[float], total: float = 1) -> list[float]:
    """Divides a total by log odds."""
    top = max(scores)
    odds = [exp(score - top) for score in scores]
    scale = total / sum(odds)
    return [one * scale for one in odds]


def _accuracy(right: float, answers: float) -> float:
    return (right + _AGENT_PRIOR * _USUAL_ACCURACY) / (answers + _AGENT_PRIOR)


def _by_accuracy(cases: Mapping[Case, int], choices: int) -> list[Scores]:
    """Each agent has one accuracy, and its errors fall evenly on the other choices."""
    names = sorted({agent for case in cases for agent, _ in case.answers})
    numbers = {name: number for number, name in enumerate(names)}
    answered = [0] * len(names)
    ballots: list[dict[str, list[int]]] = []
    for case, rows in cases.items():
        ballots.append({})
        for agent, label in case.answers:
            ballots[-1].setdefault(label, []).append(numbers[agent])
            answered[numbers[agent]] += rows

    def weight(right: float, answers: int) -> float:
        accuracy = _accuracy(right, answers)
        return log(accuracy * (choices - 1) / (1 - accuracy))

    def others(ballot: Mapping[str, list[int]]) -> float:
        return log(max(choices - len(ballot), 1))

    weights = [weight(0, 0)] * len(names)
    for _ in range(_ROUNDS // 2):  # with one number an agent, it settles sooner
        right, beliefs = [0.0] * len(names), []
        for (case, rows), ballot in zip(cases.items(), ballots, strict=True):
            if case.truth is None:
                odds = [sum(map(weights.__getitem__, agents)) for agents in ballot.values()]
                belief = shares([*odds, others(ballot)])
            else:
                belief = [float(label == case.truth) for label in ballot]
            beliefs.append(belief)
            for agents, share in zip(ballot.values(), belief, strict=False):
                for number in agents:
                    right[number] += share * rows
        weights = list(map(weight, right, answered))

    scores = []
    for ballot, belief in zip(ballots, beliefs, strict=True):
        score: Scores = {None: others(ballot)}
        for (label, agents), own in zip(ballot.items(), belief, strict=False):
            score[label] = sum(weight(right[one] - own, answered[one] - 1) for one in agents)
        scores.append(score)
    return scores


def _by_class(cases: Mapping[Case, int], classes: Sequence[str]) -> list[Scores]:
    """Each agent confuses the classes in its own way. All rare labels are one last class."""
    numbers, rare = {label: number for number, label in enumerate(classes)}, len(classes)
    every = range(rare + 1)
    votes = [[(agent, numbers.get(label, rare)) for agent, label in one.answers] for one in cases]
    cast_in: dict[tuple[str, int], list[int]] = defaultdict(list)
    for place, ballot in enumerate(votes):
        for vote in ballot:
            cast_in[vote].append(place)

    def believe(case: Case, rows: int, odds: Sequence[float]) -> list[float]:
        if case.truth is None:
            return shares(odds, rows)
        return [rows * (true == numbers.get(case.truth, rare)) for true in every]

    beliefs = []
    for (case, rows), ballot in zip(cases.items(), votes, strict=True):
        counts = Counter(said for _, said in ballot)
        beliefs.append(believe(case, rows, [2 * log(counts[true] + 1e-3) for true in every]))

    for _ in range(_ROUNDS):
        counted = beliefs
        confusion = _Confusion(cast_in, counted)
        table = {vote: confusion.log_chances(vote, [0] * len(every)) for vote in cast_in}
        prior = [log(sum(column) + 0.5) for column in zip(*counted, strict=True)]
        beliefs = [
            believe(case, rows, _add(prior, *map(table.__getitem__, ballot)))
            for (case, rows), ballot in zip(cases.items(), votes, strict=True)
        ]

    scores = []
    for (case, rows), ballot, belief in zip(cases.items(), votes, counted, strict=True):
        own = [share / rows for share in belief]
        *odds, other = _add(prior, *(confusion.log_chances(vote, own) for vote in ballot))
        score: Scores = dict(zip(classes, odds, strict=True))
        strays = Counter(label for _, label in case.answers if label not in numbers)
        score.update({label: other + log(n / strays.total()) for label, n in strays.items()})
        score[None] = other - log(1 + _MOST_CHOICES * strays.total())
        scores.append(score)
    return scores


class _Confusion:
    """How often each agent said each class, by the class believed to be true."""

    def __init__(
        self, cast_in: Mapping[tuple[str, int], list[int]], beliefs: Sequence[list[float]]
    ) -> None:
        self._said = {vote: _add(*map(beliefs.__getitem__, at)) for vote, at in cast_in.items()}
        self._met: dict[str, list[float]] = {}
        self._right: dict[str, float] = defaultdict(float)
        for (agent, said), counts in self._said.items():
            self._met[agent] = _add(counts, self._met.get(agent, [0] * len(counts)))
            self._right[agent] += counts[said]

    def log_chances(self, vote: tuple[str, int], without: Sequence[float]) -> list[float]:
        """Of this vote, for each true class. `without` is one row's belief, to be left out."""
        agent, said = vote
        met = self._met[agent]
        accuracy = _accuracy(self._right[agent] - without[said], sum(met) - sum(without))
        usual = [(1 - accuracy) / (len(met) - 2)] * len(met)
        usual[said] = accuracy
        return [
            log((count - own + _CLASS_PRIOR * chance) / (total - own + _CLASS_PRIOR))
            for count, own, chance, total in zip(self._said[vote], without, usual, met, strict=True)
        ]


def _add(*vectors: Sequence[float]) -> list[float]:
    return list(map(sum, zip(*vectors, strict=True)))
