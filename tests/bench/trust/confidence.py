"""Whether the stated confidence is true, how much it accepts, and how good the best answers are."""

from collections import Counter
from functools import cache
from statistics import mean

from recorded import read, verdict

from bidproof_cli.replay.play import play
from bidproof_cli.replay.policy import policy_of

KNOWN = 0.1
CONFIDENCES = (0.8, 0.9, 0.95, 0.99)
WITH_COVERAGE_TARGET = (0.8, 0.9)
# With fewer rows accepted, their accuracy says too little.
LEAST_ACCEPTED = 100
SLACK = 0.01

HEADER = ("Set", *(f"At {confidence}" for confidence in CONFIDENCES), "Target")
COVERAGE_HEADER = ("Confidence", "Accepted", "Hindsight", "Target")
BEST_HEADER = ("Set", "Majority", "Best model", "Accuracy", "Answers used", "Target")


def rows(folders, seeds):
    """Each cell has the mean share accepted, and the accuracy of those rows in the worst seed."""
    for folder in folders:
        cells, holds = [], True
        for confidence in CONFIDENCES:
            reports = _reports(folder, confidence, seeds)
            right = [
                r.accepted_accuracy for r in reports if r.scored - r.disputed >= LEAST_ACCEPTED
            ]
            holds &= min(right, default=1) >= confidence - SLACK
            cells.append(f"{_accepted(reports):.0%}" + (f", {min(right):.3f}" if right else ""))
        yield (folder.name, *cells, verdict(holds))


def coverage_rows(folders, seeds):
    for confidence in WITH_COVERAGE_TARGET:
        accepted = mean(_accepted(_reports(folder, confidence, seeds)) for folder in folders)
        possible = mean(_hindsight(*read(folder), confidence) for folder in folders)
        target = f"{possible / 2:.0%} {verdict(accepted >= possible / 2)}"
        yield (str(confidence), f"{accepted:.0%}", f"{possible:.0%}", target)


def best_rows(folders, seeds):
    for folder in folders:
        answers, truths = read(folder)
        reports = _reports(folder, CONFIDENCES[-1], seeds)
        accuracy = mean(report.accuracy for report in reports)
        majority = mean(right for _, right in _margins(answers, truths))
        scored = answers.keys() & truths.keys()
        right = Counter(
            who for item in scored for who, label in answers[item].items() if label == truths[item]
        )
        # An item that a model left blank counts against it.
        single = max(right.values()) / len(scored)
        least = max(majority, single) - SLACK
        yield (
            folder.name,
            *(f"{each:.3f}" for each in (majority, single, accuracy)),
            f"{mean(report.answers_used / report.answers_total for report in reports):.0%}",
            f"{least:.3f} {verdict(accuracy >= least)}",
        )


@cache
def _reports(folder, confidence, seeds):
    policy = policy_of(f'{{"confidence": {confidence}}}')
    return [play(*read(folder), policy, KNOWN, seed) for seed in seeds]


def _accepted(reports):
    return mean(1 - report.disputed / report.scored for report in reports)


def _margins(answers, truths):
    """For each item, its majority's lead in votes and its chance to be right, with ties drawn."""
    for item in answers.keys() & truths.keys():
        votes = Counter(answers[item].values())
        most, next_most, *_ = [*sorted(votes.values(), reverse=True), 0]
        yield most - next_most, (votes[truths[item]] == most) / list(votes.values()).count(most)


def _hindsight(answers, truths, confidence):
    """The largest share of items that a threshold on the margin accepts while that often right."""
    margins = list(_margins(answers, truths))
    for least in sorted({margin for margin, _ in margins}):
        kept = [right for margin, right in margins if margin >= least]
        if mean(kept) >= confidence:
            return len(kept) / len(margins)
    return 0.0
