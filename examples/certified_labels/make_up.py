"""Writes rows.csv and answers.csv. Both are made up: no model or person labelled anything."""

import csv
import random
from pathlib import Path

ROWS = 1000
THINGS = ("export", "search", "calendar", "inbox", "report", "editor", "map", "upload")
TEXTS = {
    "billing": ("Charged twice for the {}", "Refund the {} add-on", "No invoice for the {}"),
    "bug": ("The {} crashes", "The {} stays blank", "Error 500 in the {}"),
    "account": ("Locked out of the {}", "Add a user to the {}", "Change who owns the {}"),
    "feature": ("Dark theme for the {}?", "Shortcuts for the {}?", "An API for the {}?"),
}
# On a trap, all three give the same wrong label. On a hard row each errs as often as this says.
TRAPS, HARD = 0.02, 0.15
ERRS_WHEN_HARD = {"small": 0.5, "medium": 0.4, "large": 0.3}
ERRS_WHEN_EASY = 0.03


def answers_to(truth: str, chance: random.Random) -> list[str]:
    wrong = [label for label in TEXTS if label != truth]
    tempting, kind = chance.choice(wrong), chance.random()
    if kind < TRAPS:
        return [tempting] * len(ERRS_WHEN_HARD)
    rates = [rate if kind < TRAPS + HARD else ERRS_WHEN_EASY for rate in ERRS_WHEN_HARD.values()]
    return [chance.choice([tempting, *wrong]) if chance.random() < r else truth for r in rates]


def write(name: str, rows: list[list[object]]) -> None:
    with Path(__file__).with_name(name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def main() -> None:
    chance = random.Random(1)
    rows: list[list[object]] = [["ticket", "text"]]
    answers: list[list[object]] = [["ticket", *ERRS_WHEN_HARD, "strong"]]
    for ticket in range(1, ROWS + 1):
        truth = chance.choice(list(TEXTS))
        rows.append([ticket, chance.choice(TEXTS[truth]).format(chance.choice(THINGS))])
        answers.append([ticket, *answers_to(truth, chance), truth])
    write("rows.csv", rows)
    write("answers.csv", answers)


if __name__ == "__main__":
    main()
