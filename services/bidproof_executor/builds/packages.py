"""Whose code a file is, and which version of a package is installed. It imports nothing."""

import importlib.util
import os
import sys
import sysconfig
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Literal

Author = Literal["python", "bidproof", "package", "user"]

_SITES = {"site-packages", "dist-packages"}
_STANDARD = (sysconfig.get_path("stdlib") + os.sep, str(Path(os.__file__).parent) + os.sep)
OURS = {
    *("bidproof", "bidproof_auctioneer", "bidproof_cli", "bidproof_decisions", "bidproof_deploy"),
    *("bidproof_executor", "bidproof_gateway", "bidproof_ledger", "bidproof_local"),
    *("bidproof_testing", "bidproof_verifier"),
}


@lru_cache(maxsize=10_000)
def author_of(file: str) -> Author:
    parts = Path(file).parts
    if file.startswith(_our_folders()):
        return "bidproof"
    if _SITES.intersection(parts):
        return "package"
    if file.startswith(("<frozen ", *_STANDARD)):
        return "python"
    return "package" if package_of(file) else "user"


def package_of(file: str) -> str | None:
    """The name by which the installed package that holds this file is imported."""
    path = Path(file)
    for child in (path, *path.parents):
        name = child.name.partition(".")[0]
        if child.parent.name in _SITES:
            return name
        if str(child.parent) in sys.path and _records(child.parent, name):
            return name
    return None


def find(name: str) -> ModuleSpec | None:
    """A top-level module."""
    try:
        return importlib.util.find_spec(name)
    except Exception:  # any package may add a finder
        return None


def version_of(name: str) -> str | None:
    if (spec := find(name)) is None:
        return None
    places = [Path(each) for each in spec.submodule_search_locations or [spec.origin or ""]]
    records = sorted(record for place in places for record in _records(place.parent, name))
    if records:
        return " ".join(map(_version_in, records))
    with suppress(OSError):  # it was copied there by hand
        return str(Path(spec.origin or places[0]).stat().st_mtime_ns)
    return None


@lru_cache(maxsize=1)
def _our_folders() -> tuple[str, ...]:
    specs = filter(None, map(find, OURS))
    return tuple(each + os.sep for spec in specs for each in spec.submodule_search_locations or [])


def _records(folder: Path, name: str) -> list[Path]:
    """The installer's records of a module. `importlib.metadata` would read every package's."""
    try:
        records = _records_in(folder, folder.stat().st_mtime_ns)
    except OSError:
        return []
    named = [each for each in records if each.name.partition("-")[0].lower() == name.lower()]
    return named or [each for each in records if name in _modules_in(each)]


@lru_cache(maxsize=100)
def _records_in(folder: Path, changed_at: int) -> list[Path]:
    # Elsewhere, an egg-info belongs to a project that is being worked on.
    kinds = (".dist-info", ".egg-info") if folder.name in _SITES else (".dist-info",)
    return [each for each in folder.iterdir() if each.suffix in kinds]


@lru_cache(maxsize=10_000)
def _modules_in(record: Path) -> frozenset[str]:
    lines = (_text(record / "top_level.txt") or _text(record / "RECORD")).splitlines()
    return frozenset(line.partition("/")[0].partition(".")[0] for line in lines)


def _version_in(record: Path) -> str:
    lines = (_text(record / "METADATA") or _text(record / "PKG-INFO")).splitlines()
    version = next((line for line in lines if line.startswith("Version:")), record.name)
    # What is installed from a repository keeps its version from one commit to the next.
    origin = _text(record / "direct_url.json")
    return version + origin * ("commit_id" in origin)


def _text(file: Path) -> str:
    try:
        return file.read_text(errors="replace")
    except OSError:
        return ""
