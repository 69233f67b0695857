"""The guard that keeps unit tests from starting processes."""

import multiprocessing
import os
import subprocess
import sys

import pytest

NOTHING = [sys.executable, "-c", ""]
WAYS = {
    "subprocess.Popen": lambda: subprocess.run(NOTHING),
    "os.system": lambda: os.system("true"),
    "os.posix_spawn": lambda: os.posix_spawn(sys.executable, NOTHING, {}),
    "os.fork": lambda: os.fork() or os._exit(0),
    "multiprocessing": lambda: multiprocessing.get_context("spawn").Process(target=int).start(),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_unit_test_that_starts_a_process_fails(way, refused_processes):
    with pytest.raises(pytest.fail.Exception, match="move it to tests/integration"):
        WAYS[way]()

    assert refused_processes == [way]
    refused_processes.clear()
