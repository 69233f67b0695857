"""The pytest plugin. It imports the market only when a test asks for it."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, get_args

import pytest

if TYPE_CHECKING:
    from bidproof_local.postgres import Postgres
    from bidproof_testing.market import Market

_FAILED = pytest.StashKey[bool]()
_LoopScope = Literal["function", "class", "module", "package", "session"]


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "market(**settings): change the market's settings, such as lease_seconds"
    )
    if _default_loop_scope(config):
        config.pluginmanager.register(_markets_by_loop_scope(), "bidproof-asyncio")


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_pycollect_makeitem() -> Generator[None, Any, Any]:
    """Mark an async test of the market for pytest-asyncio, which ignores it in strict mode."""
    made = yield
    for item in made if isinstance(made, list) else [made]:
        if (
            isinstance(item, pytest.Function)
            and "bidproof_postgres" in item.fixturenames  # `market` could be a project's own
            and "anyio_backend" not in item.fixturenames
            and inspect.iscoroutinefunction(item.obj)
            and _default_loop_scope(item.config)
            and not item.get_closest_marker("asyncio")
        ):
            item.add_marker("asyncio")
    return made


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

    from bidproof_local.postgres import Postgres

    postgres = Postgres(tmp_path_factory.mktemp("postgres"), fsync=False)
    # The test's own loop may be running on this thread. Postgres ends with the one that starts it.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, postgres.start()).result()
        yield postgres
        thread.submit(asyncio.run, postgres.stop()).result()


@pytest.fixture
def market(request: pytest.FixtureRequest, bidproof_postgres: "Postgres") -> "Market":
    """A real, isolated market. When the test fails, it prints the story of its latest tasks."""
    # Its services are tasks, so it must be opened on the very loop that will run the test.
    marker = request.node.get_closest_marker("asyncio")
    if "anyio_backend" in request.fixturenames and not marker:
        loop = "anyio"
    elif default := _default_loop_scope(request.config):
        loop = (marker and marker.kwargs.get("loop_scope")) or default
    else:
        pytest.fail(
            "the market fixture needs pytest-asyncio 1.0 or later: install bidproof[testing]",
            pytrace=False,
        )
    opened: Market = request.getfixturevalue(f"_market_on_{loop}_loop")
    return opened


def _opener() -> Callable[..., AsyncIterator["Market"]]:
    """A new function for each fixture, since pytest-asyncio notes a fixture's loop on it."""

    async def open_market(
        request: pytest.FixtureRequest,
        bidproof_postgres: "Postgres",
        tmp_path_factory: pytest.TempPathFactory,
    ) -> AsyncIterator["Market"]:
        from bidproof_testing.market import Market

        marker = request.node.get_closest_marker("market")
        folder, settings = tmp_path_factory.mktemp("market"), marker.kwargs if marker else {}
        async with Market.open(folder, bidproof_postgres, settings) as market:
            yield market
            if request.node.stash.get(_FAILED, False):
                print(await market.stories())

    return open_market


_market_on_anyio_loop = pytest.fixture(_opener(), name="_market_on_anyio_loop")


def _markets_by_loop_scope() -> ModuleType:
    import pytest_asyncio

    fixtures = ModuleType("bidproof_asyncio")
    for scope in get_args(_LoopScope):
        name = f"_market_on_{scope}_loop"
        setattr(fixtures, name, pytest_asyncio.fixture(_opener(), name=name, loop_scope=scope))
    return fixtures


def _default_loop_scope(config: pytest.Config) -> str | None:
    """None where pytest-asyncio is absent, turned off or too old."""
    try:
        return str(config.getini("asyncio_default_test_loop_scope"))
    except ValueError:
        return None
