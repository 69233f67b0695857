import pytest
from hypothesis import settings
from support.unsaved_rows import UnsavedRows

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def unsaved_rows():
    """Every test that runs a service in this process fails if a rule forgets to `put` a row."""
    with pytest.MonkeyPatch.context() as patch:
        rows = UnsavedRows(patch)
        yield rows.found
    assert not rows.found, f"a row was changed without `put`: {min(rows.found):.2000}"
