"""`dev --listen`. Here 127.0.0.2 is the network, and a second folder is another machine."""

import os
import shutil
import socket
import sys
from pathlib import Path

import psutil
import pytest

from bidproof.transport.settings import DeploymentDir
from bidproof_deploy import deployment
from bidproof_deploy.certificates import CertificateAuthority

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has 127.0.0.2")

DEV = ("dev", "--agents", "doubler.py", "--copies", "2")


def paste(user, command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return user.start("sh", "-c", f"exec env {command}", folder=folder, PATH=path)


def hosts_listened_on(dev):
    return {
        name: {c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN}
        for name, process in dev.children().items()
    }


def test_an_agent_elsewhere_joins_by_the_printed_steps_and_comes_back_after_a_restart(user):
    # A setting that is meant for another market must not shut this machine out of its own.
    other = DeploymentDir(user.folder / "other")
    deployment.init(other)
    CertificateAuthority.of(other)
    other_authority = str(other.ca_file)
    dev = user.bidproof(*DEV, "--listen", "127.0.0.2", BIDPROOF_NATS_CA=other_authority).ready()
    enrol, creds, authority, _, join = (
        line.strip() for line in dev.stderr.splitlines() if line.startswith("     ")
    )
    far = user.folder.with_name("far")
    far.mkdir()
    paste(user, enrol, user.folder).exits(0)
    for file in (creds, authority, "doubler.py", "arithmetic.py"):
        shutil.copy(user.folder / file, far)

    mistaken = paste(user, join.replace("ca.pem", f'"{other_authority}"'), far)
    assert "its authority in BIDPROOF_NATS_CA" in mistaken.exits(2).stderr
    agent = paste(user, join, far)
    agent.until(lambda: "agent_online" in agent.stderr)
    listeners = {name: hosts for name, hosts in hosts_listened_on(dev).items() if hosts}
    assert listeners == {
        "nats-server": {"127.0.0.2"},
        "postgres": {"127.0.0.1"},
        "gateway": {"127.0.0.1"},
    }
    port = int((user.home / "nats.url").read_text().rpartition(":")[2])
    with socket.create_connection(("127.0.0.2", port)) as plain:
        assert b'"tls_required":true' in plain.makefile("rb").readline()

    dev.process.terminate()
    dev.exits(0)
    user.bidproof(*DEV, "--listen", "127.0.0.2", "--public-name", "box.example").ready()
    user.write_rows("row.jsonl", [{"n": 21}])
    submit = user.bidproof("submit", "row.jsonl", "--capability", "double", "--wait")
    [result] = submit.exits(0).lines
    assert {result["agent"], *result["verifiers"]} == {"doubler-1", "doubler-2", "remote-1"}
