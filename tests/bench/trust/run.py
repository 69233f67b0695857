"""Measures the trust model against its targets, and exits with 1 if it misses one."""

import sys
from pathlib import Path

import click
import recorded
import simulated


@click.command(help=__doc__)
@click.option("--data", type=Path, required=True, help="Holds one folder for each recorded set.")
@click.option("--crowd-kit", default=sys.executable, help="A Python that has crowd-kit.")
@click.option("--only", type=click.Choice(["recorded", "simulated"]))
@click.option("--seeds", type=click.IntRange(1), default=5)
def main(data, crowd_kit, only, seeds):
    missed = False
    if only != "simulated":
        folders = sorted(file.parent for file in data.glob("*/answers.csv"))
        if not folders:
            raise click.UsageError(f"No folder in {data} has an answers.csv; set DATA=<folder>.")
        missed |= _show(recorded.HEADER, recorded.rows(folders, range(seeds), crowd_kit))
    if only != "recorded":
        missed |= _show(simulated.HEADER, simulated.rows(range(seeds)))
    sys.exit(int(missed))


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
