"""Measures certificates on recorded answers: how often they are untrue, and the reviews."""

import argparse
import random
import sys
from dataclasses import replace
from pathlib import Path
from statistics import mean

from bidproof.certificates import rule
from bidproof.common.table import aligned
from bidproof.sheets.rows import Hints
from bidproof_cli.replay.certify import finish, freeze
from bidproof_cli.replay.recordings import read_answers, read_truths

# The accuracy, and the mean reviews of two simpler methods: ordering by votes, and a sequential
# test that reviews doubtful rows first.
TO_BEAT = {
    "gsm8k": (0.95, 330, 353),
    "igakuqa": (0.9, 1039, 1078),
    "mmlu_pro": (0.9, 4875, 4686),
    "trec_relevance": (0.9, 2186, 2459),
    "product": (0.9, 1469, 674),
    "web": (0.9, 1199, 661),
}
ACCURACIES = {"rte": 0.95, "sentiment": 0.95, "temp": 0.95}
HEADER = (
    *("Set", "Rows", "Accuracy", "Reviews", "By votes", "Target", "Delivered"),
    *("Untrue", "Worst order", "Colluders", "Exact", "Forecast", "After pilot"),
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="sets, or folders of sets")
    parser.add_argument("--shuffles", type=int, default=5)
    parser.add_argument("--draws", type=int, default=200, help="over all shuffles")
    options = parser.parse_args()
    folders = sorted(path.parent for path in options.data.glob("**/truth.csv"))
    if not folders:
        sys.exit(f"{options.data} holds no set with answers.csv and truth.csv")
    reviews, table = {}, [HEADER]
    for folder in sorted(folders, key=lambda folder: folder.name not in TO_BEAT):
        reviews[folder.name], row = measure(folder, options.shuffles, options.draws)
        table.append(row)
    if reviews.keys() >= TO_BEAT.keys():
        total = sum(reviews[name] for name in TO_BEAT)
        most = 0.9 * sum(plain for _, plain, _ in TO_BEAT.values())
        row = ("first six", "", "", f"{total:,.0f}", "", target(total, most))
        table.append(row + ("",) * (len(HEADER) - len(row)))
    print("\n".join(aligned(table)))
    sys.exit(any("MISSED" in cell for row in table for cell in row))


def measure(folder, shuffles, draws):
    answers = read_answers(str(folder / "answers.csv"), Hints())
    truths = read_truths(str(folder / "truth.csv"), Hints())
    accuracy, *to_beat = TO_BEAT.get(folder.name, [ACCURACIES.get(folder.name, 0.9)])
    items = sorted(answers.keys() & truths.keys())
    files = []
    for seed in range(shuffles):
        random.Random(seed).shuffle(items)
        files.append(([answers[item] for item in items], [truths[item] for item in items]))
    frozen = [freeze(rows, labels, accuracy, rule.RISK) for rows, labels in files]
    outcomes = drawn(frozen, draws)
    reviews = mean(outcome.reviewed for outcome in outcomes)
    by_votes = drawn([ordered_by_votes(*file, frozen[0], accuracy) for file in files], draws)
    rows, labels = files[0]
    colluded = freeze(with_colluders(rows, labels, accuracy), labels, accuracy, rule.RISK)
    untrue = [
        sum(outcome.errors_left > frozen[0].allowed for outcome in some)
        for some in (outcomes, drawn(list(map(worst, frozen)), draws), drawn([colluded], draws))
    ]
    exact = max(map(chance_untrue, [*frozen, colluded]))
    is_met = exact <= rule.RISK and max(untrue) <= most_untrue(draws)
    return reviews, (
        folder.name,
        f"{len(items):,}",
        f"{accuracy}",
        f"{reviews:,.0f}",
        f"{mean(outcome.reviewed for outcome in by_votes):,.0f}",
        target(reviews, 1.05 * min(to_beat)) if to_beat else "-",
        f"{1 - mean(outcome.errors_left for outcome in outcomes) / len(items):.3f}",
        *(f"{count / draws:.1%}" for count in untrue),
        f"{exact:.1%} {'met' if is_met else 'MISSED'}",
        f"{frozen[0].forecasts[0]:,}",
        span([one.forecasts[:2][-1] for one in frozen]),
    )


def drawn(frozen, draws):
    return [finish(frozen[seed % len(frozen)], seed) for seed in range(draws)]


def ordered_by_votes(rows, truths, like, accuracy):
    """The majority's answers, ordered by its margin, with a sample of a fixed size."""
    ranked = []
    for row, truth in zip(rows, truths, strict=True):
        said = list(row.values())
        votes = sorted((said.count(label) for label in set(said)), reverse=True)
        ranked.append((sum(votes[1:2]) - votes[0], max(said, key=said.count) != truth))
    sample = min(len(rows) // 4, round(20 / (1 - accuracy)))
    return replace(
        like,
        is_wrong=[is_wrong for _, is_wrong in sorted(ranked, key=lambda pair: pair[0])],
        sample=sample,
        tolerated=rule.tolerated_errors(len(rows), like.allowed, sample, rule.RISK),
        reviewed_first=0,
    )


def worst(frozen):
    """Every wrong answer is taken for safer than every right one."""
    return replace(frozen, is_wrong=sorted(frozen.is_wrong, reverse=True))


def with_colluders(rows, truths, accuracy):
    """All agents agree on every row, and are wrong half as often again as is allowed.

    No answer gives them away, so only the sample can."""
    allowed = rule.allowed_errors(len(rows), accuracy)
    lies = random.Random(0).sample(range(len(rows)), allowed * 3 // 2 + 1)
    said, labels = list(truths), sorted(set(truths))
    for row in lies:
        said[row] = labels[labels.index(truths[row]) - 1]
    return [dict.fromkeys(row, label) for row, label in zip(rows, said, strict=True)]


def chance_untrue(frozen):
    """Over all possible draws. It depends on the number of errors, and not on their order."""
    missed = frozen.allowed + 1
    found = min(frozen.tolerated, sum(frozen.is_wrong) - missed)
    return rule.chance_of_at_most(found, len(frozen.is_wrong), missed + found, frozen.sample)


def most_untrue(draws):
    """The risk, and three standard errors for the luck of so few draws."""
    return draws * rule.RISK + 3 * (draws * rule.RISK * (1 - rule.RISK)) ** 0.5


def target(reviews, most):
    return f"{most:,.0f} {'met' if reviews <= most else 'MISSED'}"


def span(values):
    return f"{min(values):,} to {max(values):,}"


if __name__ == "__main__":
    main()
