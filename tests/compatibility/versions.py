"""Where each version's fixtures are kept."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
CURRENT = ROOT / "tests/fixtures" / VERSION
RECORDED = sorted(path for path in CURRENT.parent.iterdir() if path.is_dir())
