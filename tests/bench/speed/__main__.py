"""Measure bidproof beside its peers, and print each target. Exits with 1 if one is missed."""

import argparse
import sys
import tempfile
from pathlib import Path

import uvloop
from bench.speed import chart, report
from bench.speed.measuring import Bench

from bidproof.common import logs
from bidproof_local.postgres import Postgres

PARTS = ("peers", "scale", "replicas", "slots", "upkeep")


async def measure(given):
    with tempfile.TemporaryDirectory(prefix="bidproof-bench-") as folder:
        postgres = Postgres(Path(folder) / "postgres", fsync=True)
        await postgres.start()
        try:
            bench = Bench(Path(folder), postgres, given.tasks, given.rounds, given.release_python)
            await bench.run(set(given.only), given.peers_python)
            return bench
        finally:
            await postgres.stop()


def main():
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--peers-python", required=True, help="of the environment with the peers")
    parser.add_argument("--release-python", required=True, help="of that with the last release")
    parser.add_argument("--tasks", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    given = parser.parse_args()
    if min(given.tasks, given.rounds) < 1:
        parser.error("--tasks and --rounds must be at least 1")
    logs.configure("warning")

    bench = uvloop.run(measure(given))

    figures = bench.figures
    peers = "".join(f", {system} {version}" for system, version in bench.versions.items())
    print(f"{given.tasks:,} tasks, medians of {given.rounds}{peers}\n")
    print(*filter(None, report.tables(figures, given.tasks)), sep="\n", end="")
    if given.chart:
        rates = {name: figures.median("rate", name) for name in figures.medians("lone")}
        given.chart.write_text(chart.svg(rates))
    sys.exit(not all(target.is_met for target in report.targets(figures, given.tasks)))


if __name__ == "__main__":
    main()
