"""Where this machine keeps Postgres and nats-server.

As a program, it prints those that are missing, one a line, for the setup script.
"""

import os
import re
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from bidproof.errors import SetupError
from bidproof.runtime.server_versions import OLDEST_NATS, OLDEST_POSTGRES, flaw_of_nats

# Packages put their servers in these folders, and leave them off the PATH.
_OFF_THE_PATH = (
    "usr/sbin",
    "usr/local/sbin",
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
    "Applications/Postgres.app/Contents/Versions/*/bin",
)


@cache
def find_postgres(major: int | None = None) -> Path:
    """The folder of `postgres` and `initdb`. Data can be opened only by its own `major` version."""
    for program, version in _installed("postgres"):
        its_major = int(re.split(r"\D", version)[0])
        suits = its_major == major if major else its_major >= OLDEST_POSTGRES
        if suits and program.with_name("initdb").exists():
            return program.parent
    wanted = f"{major}, which wrote this data," if major else f"{OLDEST_POSTGRES} or later"
    raise SetupError(
        f"Postgres {wanted} was not found. Install it with `apt install postgresql` or "
        f"`brew install postgresql@{major or 17}`, or set BIDPROOF_DATABASE_URL"
    )


@cache
def find_nats_server() -> Path:
    refusals = []
    for program, version in _installed("nats-server"):
        if not (flaw := flaw_of_nats(version)):
            return program
        refusals.append(f"{program} {flaw}")
    if refusals:
        raise SetupError(refusals[0])
    raise SetupError(
        f"nats-server {OLDEST_NATS} or later was not found. "
        "Install it with `apt install nats-server` or `brew install nats-server`"
    )


def _installed(name: str) -> Iterator[tuple[Path, str]]:
    """Each working program of this name with its version, those on the PATH first."""
    for folder in _folders():
        program = folder / name
        if not os.access(program, os.X_OK):
            continue
        try:
            said = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
        except OSError:
            continue
        if version := re.search(r"\d\S*", said):
            yield program.resolve(), version[0]


def _folders() -> Iterator[Path]:
    yield from map(Path, os.get_exec_path())
    if conda := os.environ.get("CONDA_PREFIX"):
        yield Path(conda, "bin")
    for pattern in _OFF_THE_PATH:
        yield from sorted(Path("/").glob(pattern), reverse=True)


if __name__ == "__main__":
    for package, find in (("postgresql", find_postgres), ("nats-server", find_nats_server)):
        try:
            find()
        except SetupError:
            print(package)
