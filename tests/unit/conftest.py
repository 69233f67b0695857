"""Unit tests start no process. Those of the services' rules are driven by a `script`."""

import sys
from contextlib import closing
from multiprocessing.process import BaseProcess

import pytest
from simulation.world import World
from support.script import Script

_STARTS_A_PROCESS = {
    "os.exec",
    "os.fork",
    "os.forkpty",
    "os.posix_spawn",
    "os.spawn",
    "os.system",
    "subprocess.Popen",
}


class _ProcessGuard:
    """An audit hook cannot be removed, so it is on duty only while a unit test runs."""

    def __init__(self):
        self.is_on_duty = False
        self.attempts = []

    def audit(self, event, arguments):
        if self.is_on_duty and event in _STARTS_A_PROCESS:
            self.refuse(event)

    def refuse(self, how):
        self.attempts.append(how)
        pytest.fail(f"a unit test may start no process ({how}); move it to tests/integration")


_guard = _ProcessGuard()
sys.addaudithook(_guard.audit)


@pytest.fixture(autouse=True)
def refused_processes(monkeypatch):
    """The test's attempts to start one. They fail it even if its code swallows the error."""
    # The `spawn` method of multiprocessing raises no audit event.
    monkeypatch.setattr(BaseProcess, "start", lambda _: _guard.refuse("multiprocessing"))
    _guard.is_on_duty, _guard.attempts = True, []
    yield _guard.attempts
    _guard.is_on_duty = False
    assert not _guard.attempts, "a unit test tried to start a process"


@pytest.fixture
def script():
    with closing(World(seed=0, calm=True)) as world:
        yield Script(world)
        for replica in world.replicas.values():
            replica.check_saved()
