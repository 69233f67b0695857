"""Runs the README's two commands on a copy of this folder, which is then removed."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import click

RUN = (
    "bidproof run rows.csv --capability classify --agents agents.toml "
    "--accuracy 0.95 --reference strong --out results.csv"
)


def start(command: str, folder: str) -> subprocess.Popen[str]:
    # The environment may name another market.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("BIDPROOF_")}
    return subprocess.Popen(
        [sys.executable, "-m", "bidproof_cli", *shlex.split(command)[1:]],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def show(command: str, folder: str) -> list[str]:
    """Run it, and return the lines that it has printed."""
    print(f"\n$ {command}", flush=True)
    with start(command, folder) as process:
        lines = []
        try:
            for line in process.stdout or ():
                print(line, end="", flush=True)
                lines.append(line.strip())
        except KeyboardInterrupt:
            process.communicate()  # it has had the signal too, and is stopping its servers
            sys.exit(130)
    if process.returncode:
        sys.exit(process.returncode)
    return lines


def stay_open(folder: str) -> None:
    """Start the run's market again, print a link to its console, and wait for Ctrl-C."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` stops it too
    with start("bidproof dev --agents agents.toml", folder) as dev, suppress(KeyboardInterrupt):
        try:
            for line in dev.stdout or ():
                print(line, end="", flush=True)
                if line.startswith("ready"):
                    print("\nThe market stays open until Ctrl-C. This link signs you in:")
                    show("bidproof console", folder)
            sys.exit(dev.wait())
        finally:
            dev.terminate()


@click.command(help=__doc__)
@click.option("--console", is_flag=True, help="Keep the market open in the console, until Ctrl-C.")
def main(console: bool) -> None:
    print("1,000 made-up tickets, labelled by stand-ins that play back made-up answers.")
    with tempfile.TemporaryDirectory() as folder:
        for name in ("rows.csv", "answers.csv", "agents.toml", "stand_ins.py"):
            shutil.copy(Path(__file__).with_name(name), folder)
        [check] = [line for line in show(RUN, folder) if line.startswith("bidproof check ")]
        show(check, folder)
        if console:
            stay_open(folder)
    print()


if __name__ == "__main__":
    main()
