"""Each row's best answer, and the chance that it is wrong.

Agreement among agents gives the first opinion. The truths then say how far to believe it, which
agents are worth more than it shows, and how often nobody is right. That fit is conditional on a
row's answers, so it does no harm that doubtful rows are reviewed more often than others.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import log1p, sqrt
from typing import NamedTuple

from bidproof.certificates import logit
from bidproof.certificates.agent_errors import Case, Scores, label_scores
from bidproof.certificates.logit import Choice, Option, Prior

_MOST_EXAMPLES = 1500  # more would cost time and teach little
_FEW_EXAMPLES, _FOLDS = 400, 4
# Log odds beyond this count less and less, as agents share mistakes. A panel that answers every
# row shares more of them than a crowd in which each row meets other agents.
_PANEL_DAMPING, _CROWD_DAMPING = 1.5, 10.0
_PANEL_VOTES = 1.0  # for the same reason, a plain count of its votes takes over half the say
_PRIORS = {
    "agreement": Prior(1, 0.2),
    "votes": Prior(0, 0.3),
    "agent": Prior(0, 0.5),
    "label": Prior(0, 0.5),
    "nobody": Prior(0, 0.5),
    "unanimous": Prior(0, 0.5),
}


class Guess(NamedTuple):
    label: str
    doubt: float


def guess(rows: Sequence[Mapping[str, str]], truths: Mapping[int, str]) -> dict[int, Guess]:
    """For every row that has answers. A row with a truth is guessed as if it had none."""
    case_of = {
        row: Case(tuple(sorted(answers.items())), truths.get(row))
        for row, answers in enumerate(rows)
        if answers
    }
    cases = Counter(case_of.values())
    scores = dict(zip(cases, label_scores(cases), strict=True))
    features = _Features(cases)
    known = [row for row in case_of if row in truths]
    examples = known[:: len(known) // _MOST_EXAMPLES + 1]
    options = {case_of[row]: features.of(case_of[row], scores, learn=True) for row in examples}

    def guessed(wanted: Sequence[int], taught_by: Iterable[int]) -> dict[int, Guess]:
        choices = [
            Choice(options[case], _place_of_truth(case, scores[case]), times)
            for case, times in Counter(case_of[row] for row in taught_by).items()
        ]
        weights = logit.fit(choices, features.priors)
        by_case = {}
        for case in {case_of[row] for row in wanted}:
            chances = logit.chances(features.of(case, scores), weights)
            chance = dict(zip(scores[case], chances, strict=True))
            best = max((label for _, label in case.answers), key=chance.__getitem__)
            by_case[case] = Guess(best, 1 - chance[best])
        return {row: by_case[case_of[row]] for row in wanted}

    guesses = guessed(list(case_of), examples)
    # A fit to few truths flatters itself on them, so each is guessed by a fit to the others.
    if len(examples) <= _FEW_EXAMPLES:
        for fold in range(_FOLDS):
            others = [row for place, row in enumerate(examples) if place % _FOLDS != fold]
            guesses.update(guessed(examples[fold::_FOLDS], others))
    return guesses


def _place_of_truth(case: Case, scores: Scores) -> int:
    return list(scores).index(case.truth if case.truth in scores else None)


class _Features:
    """Numbers the features. Agents and labels get their own once an example shows them."""

    def __init__(self, cases: Mapping[Case, int]) -> None:
        agents = {agent for case in cases for agent, _ in case.answers}
        answers = sum(len(case.answers) * rows for case, rows in cases.items())
        density = answers / max(len(agents) * sum(cases.values()), 1)
        self._damping = _PANEL_DAMPING**density * _CROWD_DAMPING ** (1 - density)
        shared = ("agreement", "votes", "nobody", "unanimous")
        self._numbers = {(kind, ""): number for number, kind in enumerate(shared)}
        moved = {"agreement": -_PANEL_VOTES * density / 2, "votes": _PANEL_VOTES * density}
        self.priors = [
            Prior(_PRIORS[kind].mean + moved.get(kind, 0), _PRIORS[kind].spread) for kind in shared
        ]

    def of(self, case: Case, scored: Mapping[Case, Scores], learn: bool = False) -> list[Option]:
        scores = scored[case]
        voters: dict[str, list[str]] = {}
        for agent, label in case.answers:
            voters.setdefault(label, []).append(agent)
        top, voice = max(scores.values()), 2 / sqrt(len(case.answers))
        options = []
        for option, score in scores.items():
            values = [(("agreement", ""), -self._damping * log1p((top - score) / self._damping))]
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
