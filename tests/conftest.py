import gc

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers
from support.known_types import remember_types
from support.unsaved_rows import UnsavedRows

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# It would parse every module that is loaded, for constants to try. That takes many seconds, and a
# test's examples would depend on which other tests were collected.
providers.is_local_module_file = lambda path: False

# As in the services' own processes. At the default, a tenth of the tests' time went to collections.
gc.set_threshold(50_000)


def pytest_collection_finish():
    """The modules and the tests live as long as the process, so no collection need look at them."""
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def known_types():
    with pytest.MonkeyPatch.context() as patch:
        remember_types(patch)
        yield


@pytest.fixture(autouse=True)
def unsaved_rows():
    """Every test that runs a service in this process fails if a rule forgets to `put` a row."""
    with pytest.MonkeyPatch.context() as patch:
        rows = UnsavedRows(patch)
        yield rows.found
    assert not rows.found, f"a row was changed without `put`: {min(rows.found):.2000}"
