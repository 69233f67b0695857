"""A worker process: loads one Python function, then runs it for one job after another.

Its standard input is a socket to the agent. Jobs arrive pickled. What goes back is lines of JSON,
as the agent has not imported the classes of the user's code.
"""

import asyncio
import inspect
import json
import os
import pickle
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from bidproof.agent.agent import Handler
from bidproof.agent.job import CannotDo, CannotWork, Failure, Job
from bidproof.errors import BidproofError
from bidproof.protocol.json_values import checked, storable
from bidproof_executor.builds.python_files import source_of
from bidproof_executor.builds.relay import Relay
from bidproof_executor.user_code.forks import ForkBoundary
from bidproof_executor.user_code.modules import load_function


class _RelayedJob(Job):
    """Tells the agent of costs, calls and progress at once, as the process may be killed."""

    def __init__(self, fields: dict[str, Any], folder: Path, send: Callable[..., None]) -> None:
        super().__init__(**fields)
        self._folder = folder
        self._send = send

    @property
    def folder(self) -> Path:
        return self._folder

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        # A thread that outlives its job must not speak for the next one.
        if hasattr(self, "_send") and not self.stopped.is_set():
            if name in ("tokens", "spend_billionths"):
                self._send(**{name: value})
            elif name == "last_progress" and value:
                self._send(progress=value.model_dump())
            elif name == "model_calls":
                self._send(model_calls=[(at, call.model_dump()) for at, call in value])


def _outcome(function: Handler, job: Job, runner: asyncio.Runner) -> dict[str, Any]:
    try:
        with ForkBoundary():
            returned = function(job)
            if inspect.iscoroutine(returned):
                returned = runner.run(returned)
    except Failure as failure:
        kinds = {
            "cannot_do": isinstance(failure, CannotDo),
            "cannot_work": isinstance(failure, CannotWork),
        }
        return _failed(str(failure), failure.failure_class, failure.retry_after) | kinds
    except BaseException as error:
        return _failed(f"{type(error).__name__}: {error}")
    finally:
        job.stopped.set()
    try:
        if isinstance(returned, BaseModel):
            returned = returned.model_dump(mode="json", by_alias=True)
        checked(returned, "output")
    except (BidproofError, ValueError) as error:
        return _failed(str(error), "invalid_output")
    return {"output": returned}


def _failed(
    message: str, failure_class: str = "execution_error", retry_after: float | None = None
) -> dict[str, Any]:
    failure = {"failure_class": failure_class, "retry_after": retry_after}
    return {"failure": {"message": storable(message), **failure}}


def _serve(agent: socket.socket, file: Path, name: str) -> None:
    lock = threading.Lock()

    def send(**message: Any) -> None:
        with lock:
            agent.sendall(json.dumps(message).encode() + b"\n")

    try:
        function = load_function(file, name)
    except BidproofError as error:
        send(**_failed(str(error)))
        return
    relay = Relay(source_of(function, file))
    send(output=None, source=relay.source())
    jobs, runner = agent.makefile("rb"), asyncio.Runner()
    while True:
        fields, folder = pickle.load(jobs)
        with relay.watching() as seen:
            outcome = _outcome(function, _RelayedJob(fields, folder, send), runner)
        send(**outcome, seen=seen)


if __name__ == "__main__":
    connection = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with suppress(EOFError, ConnectionError):  # the agent has gone
        _serve(connection, Path(sys.argv[1]), sys.argv[2])
    os._exit(0)  # without waiting for any thread that the function started
