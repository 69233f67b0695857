"""The targets for accuracy and cost on recorded answers."""

import json
import subprocess
from functools import cache
from pathlib import Path
from statistics import mean

from bidproof.sheets.rows import Hints
from bidproof_cli.replay.play import play
from bidproof_cli.replay.policy import policy_of
from bidproof_cli.replay.recordings import read_answers, read_truths

NEAR_DAWID_SKENE = ("rte", "sentiment", "temp", "product")
ABOVE_MAJORITY = ("duck", "web")
JUDGES = {"llmbar_hard": 0.78, "judgebench": 0.70}
HEADER = ("Set", "Majority", "Dawid-Skene", "Accuracy", "Target", "Answers used")


def rows(folders, seeds, crowd_kit_python):
    script = Path(__file__).with_name("baselines.py")
    baselines = json.loads(subprocess.check_output([crowd_kit_python, script, *folders]))
    shares = {}
    for folder in folders:
        name, baseline = folder.name, baselines[folder.name]
        answers, truths = read(folder)
        known = 0.2 if name in JUDGES else 0.05
        reports = [play(answers, truths, policy_of("{}"), known, seed) for seed in seeds]
        accuracy = mean(report.accuracy for report in reports)
        shares[name] = mean(report.answers_used / report.answers_total for report in reports)
        least = _target(name, baseline)
        yield (
            name,
            f"{baseline['majority']:.3f}",
            f"{baseline['dawid_skene']:.3f}",
            f"{accuracy:.3f}",
            "-" if least is None else f"{least:.3f} {verdict(accuracy >= least)}",
            f"{shares[name]:.0%}",
        )
    if shares.keys() >= set(NEAR_DAWID_SKENE):
        share = mean(shares[name] for name in NEAR_DAWID_SKENE)
        target = f"50% {verdict(share <= 0.5)}"
        yield (", ".join(NEAR_DAWID_SKENE), "", "", "", target, f"{share:.0%}")


@cache
def read(folder):
    answers = read_answers(str(folder / "answers.csv"), Hints())
    return answers, read_truths(str(folder / "truth.csv"), Hints())


def verdict(is_met):
    return "met" if is_met else "MISSED"


def _target(name, baseline):
    if name in NEAR_DAWID_SKENE:
        return baseline["dawid_skene"] - 0.01
    return baseline["majority"] if name in ABOVE_MAJORITY else JUDGES.get(name)
