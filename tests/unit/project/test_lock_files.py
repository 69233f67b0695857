"""The bounds in pyproject.toml and the lock files agree. If not, run `make lock`."""

import tomllib
from itertools import chain

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version
from support.paths import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
LOCKS = ["requirements.lock", "requirements-lowest.lock"]


def by_name(lines):
    parsed = (Requirement(line) for line in lines if not line.startswith(("#", "bidproof[")))
    return {canonicalize_name(each.name): each.specifier for each in parsed}


def version_after(operator, specifier):
    return next((Version(each.version) for each in specifier if each.operator == operator), None)


def pins(lock):
    pinned = by_name((ROOT / lock).read_text().splitlines())
    return {name: version_after("==", specifier) for name, specifier in pinned.items()}


def declared():
    return by_name(chain(PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()))


def test_each_dependency_has_a_lower_bound_and_ci_runs_on_that_very_version():
    """A bound below the pin is one that another package rules out, and so was never tried."""
    bounds = {name: version_after(">=", specifier) for name, specifier in declared().items()}
    lowest = pins("requirements-lowest.lock")

    assert bounds == {name: lowest.get(name) for name in bounds}


@pytest.mark.parametrize("lock", LOCKS)
def test_a_lock_pins_each_dependency_within_its_bounds(lock):
    pinned = pins(lock)

    for name, specifier in declared().items():
        assert pinned[name] in specifier, name


@pytest.mark.parametrize("lock", LOCKS)
def test_a_lock_names_no_registry(lock):
    assert "://" not in (ROOT / lock).read_text()
