"""A small process that ends an agent's process groups once the agent is gone, however it went.

It reads a line of JSON when a group starts and when it ends. The system closes its input when the
agent dies.
"""

import json
import os
import shutil
import signal
import sys
from contextlib import suppress


def end_group(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def _main() -> None:
    # A service manager signals every process at once, and the agent may then work on for long.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    scratch_by_group: dict[int, str | None] = {}
    for group, running, scratch in map(json.loads, sys.stdin):
        if running:
            scratch_by_group[group] = scratch
        else:
            scratch_by_group.pop(group, None)
    for group in scratch_by_group:
        end_group(group)
    for scratch in filter(None, scratch_by_group.values()):
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    _main()
