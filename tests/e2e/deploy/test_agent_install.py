"""`deploy/agent` installs the same code as the main package, with only what an agent needs."""

import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions, requires

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support.paths import ROOT

WHOLE, SMALL = (
    tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]
    for folder in (".", "deploy/agent")
)


def installed_with(requirements):
    for each in map(Requirement, requirements):
        if not each.marker or each.marker.evaluate({"extra": ""}):
            yield canonicalize_name(each.name)
            yield from installed_with(requires(each.name) or ())


def run_with_only_its_dependencies(code):
    kept = {"bidproof", *installed_with(SMALL["dependencies"])}
    absent = [
        module
        for module, names in packages_distributions().items()
        if kept.isdisjoint(map(canonicalize_name, names))
    ]
    assert {"fastapi", "uvicorn", "httpx2", "asyncpg"} <= set(absent)
    hide = f"import sys; sys.modules.update(dict.fromkeys({absent}))\n"
    return subprocess.run([sys.executable, "-c", hide + code], capture_output=True, text=True)


def test_it_keeps_step_with_the_main_package():
    extras = SMALL["optional-dependencies"]

    assert SMALL["version"] == f"{WHOLE['version']}+agent"
    assert {*SMALL["dependencies"], *extras["models"]} <= set(WHOLE["dependencies"])
    assert extras["documents"] == WHOLE["optional-dependencies"]["documents"]
    for key in ("name", "requires-python", "scripts"):
        assert SMALL[key] == WHOLE[key]


def test_an_agent_imports_nothing_else_and_another_command_says_what_to_install():
    ran = run_with_only_its_dependencies("""
import importlib.metadata, pkgutil, bidproof_executor
import bidproof.runtime.health.server, bidproof_cli.commands.agent, bidproof_cli.commands.creds
from bidproof import Agent, Job
for module in pkgutil.walk_packages(bidproof_executor.__path__, "bidproof_executor."):
    importlib.import_module(module.name)
print("imported")
importlib.metadata.version = lambda name: "1+agent"
from bidproof_cli.main import bidproof
bidproof(["run"])
""")

    assert (ran.stdout, ran.returncode) == ("imported\n", 2), ran.stderr
    assert "which the install for agents leaves out" in ran.stderr
