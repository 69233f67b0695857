"""Runs the `bidproof` command as a user would: real processes, in a folder of their own."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil
import pytest

PATIENCE_SECONDS = 60

# Each run of the handler is noted in runs.txt. A row stays held while its `gate` file is absent.
HANDLER = """
import time
from pathlib import Path

from bidproof import Agent

agent = Agent()


@agent.handler("double", price=2)
def double(job):
    from arithmetic import FACTOR

    with Path("runs.txt").open("a") as runs:
        print(job.input["n"], file=runs)
    while "gate" in job.input and not Path(job.input["gate"]).exists():
        time.sleep(0.02)
    return FACTOR * job.input["n"]
"""


def until(condition):
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while not (outcome := condition()):
        assert time.monotonic() < give_up_at, "the condition never held"
        time.sleep(0.05)
    return outcome


class Command:
    """A program that is running or has ended, and what it has written so far."""

    def __init__(self, argv, folder, environment, transcript):
        self._out, self._err = transcript.with_suffix(".out"), transcript.with_suffix(".err")
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                argv, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=err
            )

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    @property
    def lines(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    def until(self, condition):
        """Wait for something that must happen while the program runs."""

        def holds():
            assert self.process.poll() is None, self.stderr
            return condition()

        return until(holds)

    def ready(self):
        self.until(lambda: self.stdout.startswith("ready"))
        return self

    def exits(self, status):
        assert self.process.wait(PATIENCE_SECONDS) == status, self.stderr
        return self

    def children(self):
        """Its processes, by the names that their logs have."""
        named = _by_log(psutil.Process(self.process.pid))
        for server in self.fork_servers().values():
            named |= _by_log(server)
        return named

    def fork_servers(self):
        named = {}
        for child in self.descendants():
            with suppress(psutil.Error):
                named[child.name()] = child
        return {name: child for name, child in named.items() if name.endswith(".forks")}

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)


def _by_log(parent):
    named = {}
    with suppress(psutil.Error):
        for child in parent.children():
            with suppress(psutil.Error):
                named |= {Path(log.path).stem: child for log in child.open_files() if log.fd == 2}
    return named


class User:
    """Someone with a folder that holds doubler.py, the agent, and the module that it imports."""

    until = staticmethod(until)

    def __init__(self, root):
        self.folder = root / "my 'own' work"
        self.home = self.folder / ".bidproof"
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("BIDPROOF_")}
        self.commands = []
        self._transcripts = (root / str(number) for number in count())
        self.folder.mkdir()
        self.write("doubler.py", HANDLER)
        self.write("arithmetic.py", "FACTOR = 2\n")

    def write(self, name, text=""):
        (self.folder / name).write_text(text)

    def write_rows(self, name, rows):
        self.write(name, "".join(f"{json.dumps(row)}\n" for row in rows))

    def start(self, *argv, folder=None, **settings):
        environment = {**self.environment, **settings}
        command = Command(argv, folder or self.folder, environment, next(self._transcripts))
        self.commands.append(command)
        return command

    def bidproof(self, *arguments, **settings):
        return self.start(sys.executable, "-m", "bidproof_cli", *arguments, **settings)

    def runs(self):
        """The `n` of each row that a handler has begun, as executor or as verifier."""
        runs = self.folder / "runs.txt"
        return [int(n) for n in runs.read_text().split()] if runs.exists() else []

    @staticmethod
    def alive(processes):
        def lives(process):
            with suppress(psutil.NoSuchProcess):
                return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

        return list(filter(lives, processes))


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path)
    yield user
    for command in reversed(user.commands):
        command.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            command.process.wait(20)
        command.process.kill()
        print(command.process.args, command.stderr, sep="\n")
