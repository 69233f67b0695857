"""Runs the README's two commands on a copy of this folder, which is then removed."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

RUN = (
    "bidproof run rows.csv --capability classify --agents agents.toml "
    "--accuracy 0.95 --reference strong --out results.csv"
)


def show(command: str, folder: str) -> list[str]:
    """Run it, and return the lines that it has printed."""
    print(f"\n$ {command}", flush=True)
    # The environment may name another market.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("BIDPROOF_")}
    with subprocess.Popen(
        [sys.executable, "-m", "bidproof_cli", *shlex.split(command)[1:]],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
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


def main() -> None:
    print("1,000 made-up tickets, labelled by stand-ins that play back made-up answers.")
    with tempfile.TemporaryDirectory() as folder:
        for name in ("rows.csv", "answers.csv", "agents.toml", "stand_ins.py"):
            shutil.copy(Path(__file__).with_name(name), folder)
        [check] = [line for line in show(RUN, folder) if line.startswith("bidproof check ")]
        show(check, folder)
    print()


if __name__ == "__main__":
    main()
