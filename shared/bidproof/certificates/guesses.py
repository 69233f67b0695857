"""Each row's best answer, and the chance that it is wrong.

Agreement among agents gives the first opinion. The truths then say how far to believe it, which
agents are worth more than it shows, and how often nobody is right. That fit is conditional on a
row's answers, so it does no harm that doubtful rows are reviewed more often than others.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import log1p, sqrt
from typing import NamedTuple

from bidproof.certificates import logit
from bidproof.certificates.agent_errors import Case, Scores, label_scores
from bidproof.certificates.logit import Choice, Option, Prior

_MOST_EXAMPLES = 1500  # more would cost time and teach little
_DAMPING = 4.0  # log odds beyond this count less and less, as agents share mistakes
_PRIORS = {
    "agreement": Prior(0.8, 0.4),
    "votes": Prior(0, 0.5),
    "agent": Prior(0, 0.5),
    "label": Prior(0, 0.5),
    "nobody": Prior(0, 1),
    "unanimous": Prior(0, 0.7),
}


class Guess(NamedTuple):
    label: str
    doubt: float


def guess(rows: Sequence[Mapping[str, str]], truths: Mapping[int, str]) -> dict[int, Guess]:
    """For every row that has answers. A row with a truth is guessed like any other."""
    case_of = {
        row: Case(tuple(sorted(answers.items())), truths.get(row))
        for row, answers in enumerate(rows)
        if answers
    }
    cases = Counter(case_of.values())
    scores = dict(zip(cases, label_scores(cases), strict=True))
    features = _Features()
    examples = [case for case in cases if case.truth is not None]
    choices = []
    for case in examples[:: len(examples) // _MOST_EXAMPLES + 1]:
        labels = list(scores[case])
        chosen = labels.index(case.truth if case.truth in labels else None)
        choices.append(Choice(features.of(case, scores[case], learn=True), chosen, cases[case]))
    weights = logit.fit(choices, features.priors)
    guesses = {}
    for case, score in scores.items():
        chance = dict(zip(score, logit.chances(features.of(case, score), weights), strict=True))
        best = max((label for _, label in case.answers), key=chance.__getitem__)
        guesses[case] = Guess(best, 1 - chance[best])
    return {row: guesses[case] for row, case in case_of.items()}


class _Features:
    """Numbers the features. Agents and labels get their own once an example shows them."""

    def __init__(self) -> None:
        shared = ("agreement", "votes", "nobody", "unanimous")
        self._numbers = {(kind, ""): number for number, kind in enumerate(shared)}
        self.priors = [_PRIORS[kind] for kind in shared]

    def of(self, case: Case, scores: Scores, learn: bool = False) -> list[Option]:
        voters: dict[str, list[str]] = {}
        for agent, label in case.answers:
            voters.setdefault(label, []).append(agent)
        top, voice = max(scores.values()), 2 / sqrt(len(case.answers))
        options = []
        for option, score in scores.items():
            values = [(("agreement", ""), -_DAMPING * log1p((top - score) / _DAMPING))]
            if option is not None:
                values.append((("label", option), 1))
            if option is None or option not in voters:
                values.append((("nobody", ""), 1))
            else:
                values.append((("votes", ""), 2 * len(voters[option]) / len(case.answers)))
                values += [(("agent", agent), voice) for agent in voters[option]]
                if len(voters) == 1:
                    values.append((("unanimous", ""), 1))
            if learn:
                for name, _ in values:
                    if name not in self._numbers:
                        self._numbers[name] = len(self.priors)
                        self.priors.append(_PRIORS[name[0]])
            options.append([(self._numbers[n], value) for n, value in values if n in self._numbers])
        return options
