"""Prints the accuracy of crowd-kit's majority vote and Dawid-Skene on each set named, as JSON.

It runs in an environment of its own, which has crowd-kit and not bidproof.
"""

import json
import sys
from pathlib import Path

import pandas
from crowdkit.aggregation import DawidSkene, MajorityVote


def accuracies(folder):
    answers = pandas.read_csv(folder / "answers.csv", dtype=str)
    answers = answers.rename(columns={"item": "task", "answer": "label"})
    truths = pandas.read_csv(folder / "truth.csv", dtype=str).set_index("item")["truth"]
    truths = truths[truths.index.isin(answers["task"])]
    methods = {"majority": MajorityVote(), "dawid_skene": DawidSkene(n_iter=100, tol=float("-inf"))}
    return {
        name: float((method.fit_predict(answers).reindex(truths.index) == truths).mean())
        for name, method in methods.items()
    }


if __name__ == "__main__":
    print(json.dumps({Path(name).name: accuracies(Path(name)) for name in sys.argv[1:]}))
