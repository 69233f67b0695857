"""The console's script and styles, served under a version that changes with any page."""

import hashlib
from functools import cache
from pathlib import Path

ROOT = "/console"
STATIC = Path(__file__).with_name("static")
TEMPLATES = Path(__file__).with_name("templates")


@cache
def version() -> str:
    digest = hashlib.sha256()
    for path in sorted([*STATIC.iterdir(), *TEMPLATES.iterdir()]):
        digest.update(path.name.encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()[:12]


def asset(name: str) -> str:
    return f"{ROOT}/assets/{version()}/{name}"


def frontend_entrypoint() -> str:
    """The script that a page loaded now would run. A page that runs another is stale."""
    return asset("console.js")
