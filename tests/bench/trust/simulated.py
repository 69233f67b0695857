"""The targets on simulated markets, beside the two baselines."""

from dataclasses import replace
from statistics import mean

from recorded import verdict
from simulation import ByBoinc, ByConfidence, ByMajority, Setting

HEADER = ("Agents", "Runs", "Wrong", "Disputed", "Target", "Majority", "BOINC")
_SOMETIMES = Setting(colluders=6, lie_share=0.1)
# Each with the most runs per task that its target allows.
TARGETS = {
    "all honest": (Setting(), 1.2),
    "30% collude always": (Setting(colluders=6), 2),
    "30% collude on 10% of tasks": (_SOMETIMES, 2),
    "30% collude after 200 honest results": (Setting(colluders=6, honest_answers=200), 2),
}
CASES = {
    **TARGETS,
    **{
        f"{name}, two labels": (replace(setting, binary=True), most_runs)
        for name, (setting, most_runs) in TARGETS.items()
    },
    "30% collude on 10% of tasks, after 200": (replace(_SOMETIMES, honest_answers=200), None),
    "30% collude on 10%, auction blind to trust": (replace(_SOMETIMES, prices_checks=False), None),
    "all honest, but slip on 1%": (Setting(honest_error=0.01), None),
}


def rows(seeds):
    for name, (setting, most_runs) in CASES.items():
        runs, wrong, disputed = _means(ByConfidence, setting, seeds)
        baselines = (_means(rule, setting, seeds) for rule in (ByMajority, ByBoinc))
        yield (
            name,
            f"{runs:.2f}",
            f"{wrong:.3%}",
            f"{disputed:.2%}",
            verdict(runs <= most_runs and wrong <= 0.001) if most_runs else "-",
            *(f"{runs:.2f}, {wrong:.3%}" for runs, wrong, _ in baselines),
        )


def _means(rule, setting, seeds):
    return [mean(each) for each in zip(*(rule(setting, seed).run() for seed in seeds), strict=True)]
