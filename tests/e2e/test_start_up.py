"""What a command imports, since that is most of the time that it takes to start."""

import ast
import asyncio
import inspect
import os
import subprocess
import sys
from importlib import import_module

import pytest

_LISTING_MODULES = """
import atexit, sys
atexit.register(lambda: print(*sys.modules))
from bidproof_cli.main import main
main()
"""


def packages_imported_by(*arguments, **settings):
    argv = [sys.executable, "-c", _LISTING_MODULES, *arguments]
    done = subprocess.run(argv, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {name.partition(".")[0] for name in done.stdout.splitlines()[-1].split()}


def ours(packages):
    return {name for name in packages if name.startswith("bidproof")}


def test_help_imports_no_service_and_no_models():
    packages = packages_imported_by("--help")

    assert ours(packages) == {"bidproof", "bidproof_cli"}
    assert not packages & {"pydantic", "nats", "structlog", "rich", "asyncio"}


async def test_status_imports_no_service(market):
    await market.client.submit("work", id="t")

    packages = await asyncio.to_thread(packages_imported_by, "status", "t", **market.environment)

    assert ours(packages) == {"bidproof", "bidproof_cli"}
    assert not packages & {
        "asyncpg",
        "fastapi",
        "openai",
        "openpyxl",
        "prometheus_client",
        "pygments",
    }


@pytest.mark.parametrize("name", ["bidproof", "bidproof_executor", "bidproof_testing"])
def test_each_name_that_loads_on_first_use_is_the_one_that_a_type_checker_sees(name):
    package = import_module(name)
    declared = {
        alias.name: statement.module
        for statement in ast.walk(ast.parse(inspect.getsource(package)))
        if isinstance(statement, ast.ImportFrom)
        for alias in statement.names
    }

    assert declared.keys() - {"TYPE_CHECKING", "lazy_names"} == set(package.__all__)
    assert set(package.__all__) <= set(dir(package))
    for each in package.__all__:
        assert getattr(package, each) is getattr(import_module(declared[each]), each)
    assert not hasattr(package, "Misspelt")
