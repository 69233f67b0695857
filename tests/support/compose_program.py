"""Finds Docker Compose, which needs no engine to read its files. As a program, fails if absent."""

import subprocess
import sys
from contextlib import suppress
from functools import cache

from support.paths import ROOT

_CANDIDATES = (
    [str(ROOT / ".venv/compose/bin/docker-compose")],
    ["docker", "compose"],
    ["docker-compose"],
)
# Not every build tells its version, so each is tried on the newest syntax that the files use.
_TRIAL = "name: trial\nservices: {one: {image: one, ports: !override ['1:1']}}"


@cache
def find_compose():
    for command in _CANDIDATES:
        with suppress(OSError, subprocess.CalledProcessError):
            trial = [*command, "--file", "-", "config", "--format", "json"]
            subprocess.run(trial, input=_TRIAL, text=True, capture_output=True, check=True)
            return command
    return None


if __name__ == "__main__":
    sys.exit(find_compose() is None)
