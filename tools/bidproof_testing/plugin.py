"""The pytest plugin. It imports the market only when a test asks for it."""

import asyncio
from collections.abc import AsyncIterator, Generator, Iterator
from typing import TYPE_CHECKING

import pytest
import pytest_asyncio

if TYPE_CHECKING:
    from bidproof_cli.stack.postgres import Postgres
    from bidproof_testing.market import Market

_FAILED = pytest.StashKey[bool]()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "market(**settings): change the market's settings, such as lease_seconds"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    item.stash[_FAILED] = report.failed
    return report


@pytest.fixture(scope="session")
def bidproof_postgres(tmp_path_factory: pytest.TempPathFactory) -> Iterator["Postgres"]:
    """One Postgres for the whole run. Each market gets a database of its own in it."""
    from concurrent.futures import ThreadPoolExecutor

    from bidproof_cli.stack.postgres import Postgres

    postgres = Postgres(tmp_path_factory.mktemp("postgres"), fsync=False)
    # The test's own loop may be running on this thread. Postgres ends with the one that starts it.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, postgres.start()).result()
        yield postgres
        thread.submit(asyncio.run, postgres.stop()).result()


@pytest_asyncio.fixture
async def market(
    request: pytest.FixtureRequest,
    bidproof_postgres: "Postgres",
    tmp_path_factory: pytest.TempPathFactory,
) -> AsyncIterator["Market"]:
    """A real, isolated market. When the test fails, it prints the story of its latest tasks."""
    from bidproof_testing.market import Market

    marker = request.node.get_closest_marker("market")
    settings = marker.kwargs if marker else {}
    async with Market.open(
        tmp_path_factory.mktemp("market"), bidproof_postgres, settings
    ) as market:
        yield market
        if request.node.stash.get(_FAILED, False):
            print(await market.stories())
