"""A program that imports the modules named in its arguments, and forks on request.

Its first argument is its name, and its standard input is the socket that requests come from.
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
    """Each request is four descriptors: a socket and three streams. It returns them, in a child.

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
            elif not (request := socket.recv_fds(market, 1, 4)[1]):
                os._exit(0)
            elif child := os.fork():
                sockets[child], *streams = request
                for stream in streams:
                    os.close(stream)
            else:
                break
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.set_wakeup_fd(-1)
    for descriptor in sockets.values():
        os.close(descriptor)
    if bind:
        bind()
    return request


def _become_child(connection: int, *streams: int) -> None:
    """Do what `python -m` would, in a session of its own."""
    os.setsid()
    for standard, stream in enumerate(streams):
        os.dup2(stream, standard)
        os.close(stream)
    with socket.socket(fileno=connection) as market, market.makefile("rb") as lines:
        name, module, arguments, settings, folder = json.loads(lines.readline())
        market.sendall(b"%d" % os.getpid())
    _take_name(name)
    if folder:
        os.chdir(folder)
    os.environ.update(settings)
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def _take_name(name: str) -> None:
    """For `top` and `pgrep`, since all share the first server's command line."""
    with suppress(OSError):
        Path("/proc/self/comm").write_text(name)


def _main() -> None:
    name, *modules = sys.argv[1:]
    _take_name(name)
    with suppress(Exception), quick_imports():  # a child meets the same error, and has a log
        for module in modules:
            import_module(module)
    _become_child(*_serve(socket.socket(fileno=os.dup(0))))


if __name__ == "__main__":
    _main()
