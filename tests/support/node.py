"""Finds Node for the tests that need it."""

import os
import shutil

import pytest

from support.paths import ROOT


def node_command(script):
    """The command that runs a script. If none can, the test is skipped, or in CI fails."""
    path = ROOT / script
    if not shutil.which("node"):
        lack = "Node is not installed"
    elif not (path.parent / "node_modules").is_dir():
        lack = f"{path.parent.name} lacks its packages: run `make setup-node` with Node 18 or later"
    else:
        return ["node", str(path)]
    if os.environ.get("BIDPROOF_REQUIRE_NODE"):
        pytest.fail(lack)
    pytest.skip(lack)
