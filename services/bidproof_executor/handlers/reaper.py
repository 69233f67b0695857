"""A small process that ends an agent's process groups once the agent is gone, however it went.

It reads a group's id when the group starts, and the id negated when it ends. The system closes its
input when the agent dies.
"""

import os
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
    groups: set[int] = set()
    for group in map(int, sys.stdin):
        if group > 0:
            groups.add(group)
        else:
            groups.discard(-group)
    for group in groups:
        end_group(group)


if __name__ == "__main__":
    _main()
