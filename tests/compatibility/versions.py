"""Where each version's fixtures are kept."""

import hashlib
import tomllib

from support.paths import ROOT

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
CURRENT = ROOT / "tests/fixtures" / VERSION
RECORDED = sorted(path for path in CURRENT.parent.iterdir() if path.is_dir())
# By version: its commit, and the SHA-256 of each file that must never change again.
RELEASED = tomllib.loads((CURRENT.parent / "released.toml").read_text())


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()
