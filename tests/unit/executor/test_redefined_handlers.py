"""A second handler for one capability."""

import sys
from types import ModuleType

import pytest

from bidproof import Agent, Invalid

CELL = '@agent.handler("work")\ndef work(job):\n    return {}\n'


@pytest.fixture
def main(monkeypatch):
    module = ModuleType("__main__")
    module.agent = Agent()
    monkeypatch.setitem(sys.modules, "__main__", module)
    exec(CELL.format(1), vars(module))
    return module


def test_running_a_notebooks_cell_again_replaces_its_handler(main):
    exec(CELL.format(2), vars(main))

    assert main.agent.skills["work"].handler(None) == 2


def test_a_script_may_not_define_a_handler_twice(main):
    main.__file__ = "script.py"

    with pytest.raises(Invalid, match="already has a handler for work"):
        exec(CELL.format(2), vars(main))
