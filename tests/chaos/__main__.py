"""`make chaos`."""

import shutil
import sys
import tempfile
from pathlib import Path
from random import SystemRandom
from statistics import median

import click
import uvloop
from chaos import plan
from chaos.rig import Rig, Shape
from chaos.run import run

from bidproof.common import logs

TARGET_SECONDS = 10
_VIOLATIONS_SHOWN = 20


@click.command()
@click.option("--faults", type=click.IntRange(1), default=500, show_default=True)
@click.option("--seed", type=int, default=lambda: SystemRandom().randrange(10**6))
@click.option("--nodes", type=click.Choice([1, 3]), default=3, help="Of NATS.")
@click.option("--bug", type=click.Choice(["forgetful", "hasty"]), help="Plant one.")
def main(faults, seed, nodes, bug):
    """Strike a whole market with seeded faults, then check all that its client was told."""
    logs.configure("error")
    folder, shape = Path(tempfile.mkdtemp(prefix="bidproof-chaos-")), Shape(nodes)
    click.echo(f"seed {seed}, in {folder}")

    async def chaos():
        async with Rig.running(folder, shape, bug) as rig:
            return await run(rig, plan.waves(seed, shape), faults, seed, click.echo)

    report = uvloop.run(chaos())
    late = sum(seconds > TARGET_SECONDS for _, seconds in report.recoveries)
    _show(report)
    click.echo(
        f"{len(report.recoveries)} faults, {len(report.violations)} violations, "
        f"{late} recoveries over {TARGET_SECONDS} s"
    )
    if report.violations or late:
        sys.exit(f"Failed with seed {seed}. The logs and data are kept in {folder}")
    shutil.rmtree(folder)


def _show(report):
    click.echo(f"\n{'fault':18}{'count':>6}{'median':>8}{'slowest':>9}")
    for name in [*plan.KINDS, "all"]:
        if times := [seconds for kind, seconds in report.recoveries if name in (kind, "all")]:
            click.echo(f"{name:18}{len(times):6}{median(times):6.1f} s{max(times):7.1f} s")
    statuses = ", ".join(f"{count} {status}" for status, count in report.statuses.most_common())
    click.echo(f"\n{report.statuses.total()} tasks: {statuses}")
    click.echo(f"{report.over_http} came by a gateway; {report.lies_outvoted} lies were outvoted")
    for violation in report.violations[:_VIOLATIONS_SHOWN]:
        click.echo(f"violation: {violation}")


main()
