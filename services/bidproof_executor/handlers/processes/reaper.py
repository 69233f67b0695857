"""A small process that starts an agent's child processes, and sees to it that none is left.

For each child it forks a keeper. Linux hands the keeper every orphan below it, so no descendant
gets away by taking a group or a session of its own. The agent holds a socket to the reaper and one
to each keeper, which the system closes however the agent ends.

Every agent starts one, and few ask it for a child, so what only keepers need is imported late.
"""

import os
import resource
import signal
import socket
import sys
from collections import defaultdict
from contextlib import suppress
from importlib import import_module

# RLIMIT_LOCKS. Linux ignores it, and every descendant inherits it, so its value can mark them.
MARK_LIMIT = 10
_PR_SET_CHILD_SUBREAPER = 36
_CANNOT_RUN = 126
_KEEPER_MODULES = ("ctypes", "pickle", "shutil", "subprocess", "threading")


def kill_tree(root: int) -> None:
    for pid in [root, *_descendants(root)]:
        _kill(pid)


def _serve(agent: socket.socket) -> None:
    """Each request is four descriptors: the keeper's socket, and the child's three streams."""
    while descriptors := socket.recv_fds(agent, 1, 4)[1]:
        for module in _KEEPER_MODULES:  # here, or each keeper would import them anew
            import_module(module)
        if os.fork() == 0:
            try:
                agent.close()
                _keep(socket.socket(fileno=descriptors[0]), *descriptors[1:])
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)
        agent.sendall(b".")


def _keep(agent: socket.socket, stdin: int, stdout: int, stderr: int) -> None:
    """Run one child until it exits or the agent hangs up, and reply with its exit status."""
    import ctypes
    import pickle
    import shutil
    import subprocess
    import threading

    argv, cwd, env, scratch = pickle.load(agent.makefile("rb"))
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        leader = subprocess.Popen(
            argv,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=cwd,
            env=env,
            start_new_session=True,
        )
    except OSError as error:
        os.write(stderr, os.fsencode(str(error)))
        agent.sendall(b"%d" % _CANNOT_RUN)
        return
    for stream in (stdin, stdout, stderr):
        os.close(stream)
    hung_up = threading.Event()

    def kill_on_hang_up() -> None:
        agent.recv(1)
        hung_up.set()
        _kill(leader.pid)

    threading.Thread(target=kill_on_hang_up, daemon=True).start()
    while (ended := os.wait())[0] != leader.pid:
        pass
    _kill(-leader.pid)
    _kill_orphans()
    if scratch and hung_up.is_set():
        shutil.rmtree(scratch, ignore_errors=True)
    agent.sendall(b"%d" % os.waitstatus_to_exitcode(ended[1]))


def _kill_orphans() -> None:
    with suppress(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)  # as a rule there is no child, and no need to read /proc
        # The children of each one that dies become ours, for the next pass.
        while killed := list(filter(_kill, _children()[os.getpid()])):
            for pid in killed:
                os.waitpid(pid, 0)


def _kill_marked(mark: int) -> None:
    """Kill what the agent started by itself, and what that has started meanwhile."""
    seen = {os.getppid()}  # the agent closes its sockets a moment before it exits
    while marked := {pid for pid in _pids() if _has_mark(pid, mark)} - seen:
        seen |= marked
        for pid in marked:
            _kill(pid)


def _has_mark(pid: int, mark: int) -> bool:
    with suppress(ProcessLookupError, PermissionError):
        ours = os.getsid(pid) == os.getsid(0)  # the keepers have their own work to finish
        return not ours and resource.prlimit(pid, MARK_LIMIT)[0] == mark
    return False


def _descendants(root: int) -> list[int]:
    children = _children()
    found = children.pop(root, [])
    for pid in found:
        found += children.pop(pid, [])
    return found


def _children() -> defaultdict[int, list[int]]:
    by_parent = defaultdict(list)
    for pid in _pids():
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:  # noqa: PTH123
            _state, parent, *_ = stat.read().rpartition(b")")[2].split()
            by_parent[int(parent)].append(pid)
    return by_parent


def _pids() -> list[int]:
    with suppress(OSError):  # only Linux has it
        return [int(name) for name in os.listdir("/proc") if name.isdecimal()]  # noqa: PTH208
    return []


def _kill(pid: int) -> bool:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, signal.SIGKILL)
        return True
    return False


def _main() -> None:
    # A service manager signals every process at once, and the agent may then work on for long.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)  # children would inherit SIG_IGN
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that keepers leave no zombies
    with suppress(ConnectionError):
        _serve(socket.socket(fileno=0))
    if mark := int(sys.argv[1]):
        _kill_marked(mark)


if __name__ == "__main__":
    _main()
