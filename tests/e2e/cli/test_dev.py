import signal
import socket
from urllib.parse import urlsplit

from bidproof_local.postgres import Postgres

SERVICES = {"ledger", "auctioneer", "verifier", "decisions"}
UNVERIFIED = ("--verify", '{"method": "none"}')
AGENTS = """
[agent.writer]
owner = "acme"
family = "python"
pools = ["inside"]

[agent.writer.capability.double]
python = "doubler.py:double"
processes = true
score = 0.9
"""


def double(user, n, *options):
    user.write_rows("row.jsonl", [{"n": n}])
    return user.bidproof("submit", "row.jsonl", "--capability", "double", "--wait", *options)


def ports(user):
    return {
        "nats": urlsplit((user.home / "nats.url").read_text().strip()).port,
        "postgres": int((user.home / "postgres/port").read_text()),
        "gateway": urlsplit((user.home / "gateway.url").read_text().strip()).port,
    }


def test_dev_restarts_whatever_dies_and_leaves_nothing_behind(user):
    dev = user.bidproof("dev", "--agents", "doubler.py").ready()
    first = dev.children()
    agents = {"doubler-1", "doubler-2", "doubler-3"}
    assert set(first) == {"postgres", "nats-server", "gateway", *SERVICES, *agents}
    assert "copies of one program catch faults" in dev.stderr

    for name in ("postgres", "nats-server", "ledger", "doubler-2"):
        first[name].kill()
        dev.until(lambda name=name: dev.children().get(name, first[name]) != first[name])
        assert f"{name} died" in dev.stderr
    [result] = double(user, 21).exits(0).lines
    assert result["output"] == 42
    assert {result["agent"], *result["verifiers"]} == agents

    everything = dev.descendants()
    dev.process.send_signal(signal.SIGINT)
    dev.exits(0)
    assert user.alive(everything) == []


def test_dev_keeps_its_data_and_each_port_that_is_still_free(user):
    dev = user.bidproof("dev", "--agents", "doubler.py", "--copies", "1").ready()
    double(user, 1, *UNVERIFIED).exits(0)
    before = ports(user)
    assert f"process {dev.process.pid}" in user.bidproof("dev").exits(2).stderr
    dev.process.terminate()
    dev.exits(0)

    with socket.create_server(("127.0.0.1", before["nats"])):
        user.bidproof("dev").ready()

    assert ports(user)["postgres"] == before["postgres"]
    assert ports(user)["gateway"] == before["gateway"]
    assert ports(user)["nats"] != before["nats"]
    assert "1 result reused" in double(user, 1, *UNVERIFIED).exits(0).stderr


async def test_dev_registers_what_the_file_says_and_takes_a_database_but_never_a_bus(
    user, tmp_path
):
    user.write("agents.toml", AGENTS)
    postgres = Postgres(tmp_path / "postgres", fsync=False)
    settings = {
        "BIDPROOF_DATABASE_URL": postgres.url,
        "BIDPROOF_NATS_URL": "nats://[not a bus",
        "BIDPROOF_CREDS": "of-another-market.creds",
    }
    assert "BIDPROOF_DATABASE_URL cannot" in user.bidproof("dev", **settings).exits(2).stderr

    await postgres.start()
    try:
        dev = user.bidproof("dev", "--agents", "agents.toml", **settings).ready()
        processes = dev.children()
        assert set(processes) == {"nats-server", "gateway", *SERVICES, "writer"}
        assert "BIDPROOF_DATABASE_URL" not in processes["writer"].environ()
        (agent,) = user.bidproof("agents", "--json").exits(0).lines
    finally:
        await postgres.stop()

    principal = agent["principal"]
    assert (principal["owner"], principal["family"]) == ("acme", "python")
    assert principal["capabilities"] == {"double": 0.9}
    assert "inside" in principal["pools"]
