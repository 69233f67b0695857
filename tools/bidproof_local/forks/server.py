"""A program that imports the modules named in its arguments, and forks on request.

It has one thread and reads no request, so a child inherits no lock and no other child's settings.
"""

import json
import os
import runpy
import selectors
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from bidproof.common.quick_imports import quick_imports
from bidproof_local.orphans import bound_to_parent


def _serve(market: socket.socket) -> list[int]:
    """Each request is two descriptors: a socket and a log. It returns them, in a new child.

    The socket stays open here for as long as that child lives.
    """
    sockets: dict[int, int] = {}
    bind = bound_to_parent(signal.SIGKILL)
    signalled, on_signal = socket.socketpair()
    with market, signalled, on_signal, selectors.PollSelector() as selector:
        on_signal.setblocking(False)
        signal.set_wakeup_fd(on_signal.fileno())
        signal.signal(signal.SIGCHLD, lambda *_: None)
        selector.register(market, selectors.EVENT_READ)
        selector.register(signalled, selectors.EVENT_READ)
        while True:
            if any(key.fileobj is signalled for key, _ in selector.select()):
                signalled.recv(4096)
                while sockets and (ended := os.waitpid(-1, os.WNOHANG)[0]):
                    os.close(sockets.pop(ended))
            elif not (request := socket.recv_fds(market, 1, 2)[1]):
                os._exit(0)
            elif child := os.fork():
                sockets[child], log = request
                os.close(log)
            else:
                break
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.set_wakeup_fd(-1)
    for descriptor in sockets.values():
        os.close(descriptor)
    if bind:
        bind()
    return request


def _become_child(connection: int, log: int) -> None:
    """Do what `python -m` would, in a session of its own."""
    os.setsid()
    for stream in (sys.stdout, sys.stderr):
        os.dup2(log, stream.fileno())
    os.close(log)
    with socket.socket(fileno=connection) as market, market.makefile("rb") as lines:
        name, module, arguments, settings, folder = json.loads(lines.readline())
        market.sendall(b"%d" % os.getpid())
    with suppress(OSError):  # for `top` and `pgrep`, since its command line is the server's
        Path("/proc/self/comm").write_text(name)
    if folder:
        os.chdir(folder)
    os.environ.update(settings)
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def _main() -> None:
    descriptor, *modules = sys.argv[1:]
    with quick_imports():
        for module in modules:
            import_module(module)
    _become_child(*_serve(socket.socket(fileno=int(descriptor))))


if __name__ == "__main__":
    _main()
