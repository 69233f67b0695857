"""What a command imports, since that is most of the time that it takes to start."""

import asyncio
import os
import subprocess
import sys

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
        "httpx2",
        "openpyxl",
        "prometheus_client",
        "pygments",
    }


def test_submit_imports_neither_a_progress_bar_nor_the_rest_of_the_client():
    argv = [sys.executable, "-c", _LISTING_MODULES, "submit", "--help"]
    modules = set(subprocess.check_output(argv, text=True).splitlines()[-1].split())

    assert "bidproof.batch.engine" in modules
    assert not modules & {"rich", "bidproof.client.log", "bidproof.decisions.requests"}


def test_structlog_still_loads_rich_unless_it_is_hidden():
    """Once it does not, `quick_imports` need not hide it."""
    program = "import sys, structlog; print('rich' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True\n"


def test_importing_the_library_leaves_logging_and_rich_as_they_were():
    program = """
import logging, sys
from bidproof import Client
assert not logging.getLogger("asyncio").filters
from bidproof.common.quick_imports import quick_imports
with quick_imports():
    pass
import rich
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
