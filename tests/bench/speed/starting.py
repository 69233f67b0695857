"""What commands import, and how long `run` takes to start and stop."""

import os
import re
import statistics
import subprocess
import sys
import time

from bench.speed.rig import AGENT, CAPABILITY

_SERVICE = re.compile(r"\| +(bidproof_(?!cli\b)\w+)")


def services_imported(home, *arguments):
    done = _bidproof(home, *arguments, PYTHONPROFILEIMPORTTIME="1")
    return set(_SERVICE.findall(done.stderr))


def seconds_to_run_one_row(folder, rounds):
    """On a private market whose state exists. Each run has a new row, so none is reused."""
    rows, home, seconds = folder / "row.csv", folder / "run", []
    options = ["--capability", CAPABILITY, "--agents", AGENT, "--out", folder / "result.csv"]
    for number in range(rounds + 1):
        rows.write_text(f"number,text\n{number},words\n")
        began = time.perf_counter()
        _bidproof(home, "run", rows, *options)
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds[1:])


def _bidproof(home, *arguments, **settings):
    return subprocess.run(
        [sys.executable, "-m", "bidproof_cli", *arguments],
        env=os.environ | {"BIDPROOF_DIR": str(home), **settings},
        capture_output=True,
        text=True,
        timeout=300,
        check=True,
    )
