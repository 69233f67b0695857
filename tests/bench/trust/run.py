"""Measures the trust model against its targets, and exits with 1 if it misses one."""

import sys
from pathlib import Path

import click
import confidence
import recorded
import simulated


@click.command(help=__doc__)
@click.option("--data", type=Path, required=True, help="Holds one folder for each recorded set.")
@click.option("--models", type=Path, help="As --data, for models. By default `models` beside it.")
@click.option("--crowd-kit", default=sys.executable, help="A Python that has crowd-kit.")
@click.option("--only", type=click.Choice(["recorded", "confidence", "simulated"]))
@click.option("--seeds", type=click.IntRange(1), default=5)
def main(data, models, crowd_kit, only, seeds):
    missed, seeds = False, range(seeds)
    crowd_sets, model_sets = _sets_in(data), _sets_in(models or data.parent / "models")
    if only != "simulated" and not crowd_sets:
        raise click.UsageError(f"No folder in {data} has an answers.csv; set DATA=<folder>.")
    if models and not model_sets:
        raise click.UsageError(f"No folder in {models} has an answers.csv.")
    if only in (None, "recorded"):
        missed |= _show(recorded.HEADER, recorded.rows(crowd_sets, seeds, crowd_kit))
    if only in (None, "confidence"):
        every_set = list(dict.fromkeys([*model_sets, *crowd_sets]))
        missed |= _show(confidence.HEADER, confidence.rows(every_set, seeds))
        missed |= _show(confidence.COVERAGE_HEADER, confidence.coverage_rows(every_set, seeds))
        missed |= _show(confidence.BEST_HEADER, confidence.best_rows(model_sets, seeds))
    if only in (None, "simulated"):
        missed |= _show(simulated.HEADER, simulated.rows(seeds))
    sys.exit(int(missed))


def _sets_in(folder):
    return sorted(file.parent for file in folder.glob("*/answers.csv"))


def _show(header, rows):
    """Print a Markdown table as its rows arrive, and tell whether one misses its target."""
    click.echo(f"\n| {' | '.join(header)} |\n{'| --- ' * len(header)}|")
    missed = False
    for row in rows:
        click.echo(f"| {' | '.join(row)} |")
        missed |= row[header.index("Target")].endswith(recorded.verdict(False))
    return missed


if __name__ == "__main__":
    main()
