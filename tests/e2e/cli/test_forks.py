"""On Linux, a local market forks its services and agents. Nothing else may differ for that."""

import json
import sys

import pytest

from bidproof_local.process import PYTHON

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere nothing is forked")

# As it is loaded, it notes what its process is like.
WITNESS = """
import json, os, random, signal, sys
from pathlib import Path

import psutil

from doubler import agent

if creds := os.environ.get("BIDPROOF_CREDS"):
    seen = {
        "environment": dict(os.environ),
        "random": random.random(),
        "alike": {
            "modules": sorted(name for name in sys.modules if "." not in name),
            "main": [sys.modules["__main__"].__spec__.name, *sys.argv],
            "path": sys.path,
            "signals": [str(signal.getsignal(number)) for number in signal.valid_signals()],
            "wakeup": signal.set_wakeup_fd(-1),
            "descriptors": psutil.Process().num_fds(),
        },
        "leads": os.getsid(0) == os.getpid(),
    }
    Path(f"{Path(creds).stem}.json").write_text(json.dumps(seen))
    print("loaded", Path(creds).stem)
"""


def test_forks_are_like_other_processes_and_start_again_when_their_server_is_killed(user):
    user.write("witness.py", WITNESS)

    def witnessed(name):
        return json.loads((user.folder / f"{name}.json").read_text())

    dev = user.bidproof("dev", "--agents", "witness.py").ready()
    first, second = witnessed("witness-1"), witnessed("witness-2")
    enrolment = ["plain", "--role", "agent", "--owner", "o", "--capability", "double"]
    user.bidproof("enroll", *enrolment, "--out", "plain.creds").exits(0)
    argv = [*PYTHON, "-m", "bidproof_cli", "agent", user.folder / "witness.py"]
    unforked = user.start(*argv, BIDPROOF_CREDS="plain.creds")
    unforked.until(lambda: "loaded plain" in unforked.stdout)
    unforked.process.kill()
    plain = witnessed("plain")

    assert_alike_but_for_their_secrets(user, plain, first, second)
    assert_forks_end_with_their_server_and_start_again(user, dev)


def assert_alike_but_for_their_secrets(user, plain, first, second):
    own = {"bidproof_local", "ctypes", "_ctypes", "pkgutil"}
    for each in (plain, first, second):
        each["alike"]["modules"] = set(each["alike"]["modules"]) - own
    assert first["alike"] == second["alike"] == plain["alike"]
    added = dict(first["environment"].items() - plain["environment"].items())
    assert set(added) == {"BIDPROOF_CREDS", "BIDPROOF_DIR", "BIDPROOF_NATS_URL"}
    assert second["environment"]["BIDPROOF_CREDS"].endswith("witness-2.creds")
    assert first["random"] != second["random"]
    assert first["leads"]
    assert "loaded witness-2" in (user.home / "logs/witness-2.log").read_text()


def assert_forks_end_with_their_server_and_start_again(user, dev):
    first = dev.children()
    forks = [fork for server in dev.fork_servers().values() for fork in server.children()]
    assert {fork.name() for fork in forks} ^ set(first) == {
        "services.forks",
        "postgres",
        "nats-server",
    }

    dev.fork_servers()["agents.forks"].kill()
    dev.until(lambda: not user.alive(forks) and set(dev.children()) == set(first))
    user.write_rows("row.jsonl", [{"n": 21}])
    submit = user.bidproof("submit", "row.jsonl", "--capability", "double", "--wait")
    assert submit.exits(0).lines[0]["output"] == 42

    everything = dev.descendants()
    dev.process.kill()
    user.until(lambda: not user.alive(everything))
