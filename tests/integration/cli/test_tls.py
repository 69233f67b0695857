"""A private authority, and the options of `init` that use it."""

import asyncio
import subprocess

import pytest
from click.testing import CliRunner
from cryptography import x509

from bidproof import Client, SetupError
from bidproof.transport.settings import DeploymentDir
from bidproof_cli.main import bidproof
from bidproof_local import readiness
from bidproof_local.nats_server import NatsServer
from bidproof_local.ports import free_port
from bidproof_local.programs import find_nats_server


def init(folder, *options):
    return CliRunner().invoke(bidproof, ["init", str(folder), *options])


async def connect(home, url=None):
    async with Client.connect(url, home.admin_creds) as client:
        return client.name


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in ("BIDPROOF_NATS_URL", "BIDPROOF_NATS_CA", "BIDPROOF_DIR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
async def secured(tmp_path):
    """A deployment whose nats-server runs with TLS, and its port."""
    home, port = DeploymentDir(tmp_path / "ours"), free_port()
    assert init(home.path, "--node", f"127.0.0.1:{port}").exit_code == 0
    with subprocess.Popen(
        [find_nats_server(), "--config", "nats.conf"], cwd=home.path / "nodes/1"
    ) as server:
        try:
            await asyncio.wait_for(readiness.listens("127.0.0.1", port), 60)
            yield home, port
        finally:
            server.kill()


async def test_a_client_trusts_the_authority_that_it_is_given_or_that_of_its_folder(
    secured, monkeypatch
):
    home, port = secured
    monkeypatch.setenv("BIDPROOF_DIR", str(home.path))
    assert await connect(home) == "admin"
    with pytest.raises(SetupError, match="BIDPROOF_NATS_CA"):
        await connect(home, f"tls://localhost:{port}")

    monkeypatch.setenv("BIDPROOF_NATS_CA", str(home.ca_file))
    assert await connect(home, f"tls://localhost:{port}") == "admin"


async def test_closing_a_secured_connection_warns_of_nothing(secured, monkeypatch, caplog):
    home, _ = secured
    monkeypatch.setenv("BIDPROOF_DIR", str(home.path))
    for _ in range(2):  # the first has finished closing by the time that the second is made
        await connect(home)
    assert caplog.messages == []


async def test_a_server_of_another_authority_is_refused(secured, tmp_path, monkeypatch):
    home, port = secured
    init(tmp_path / "theirs", "--node", f"127.0.0.1:{port}")
    monkeypatch.setenv("BIDPROOF_NATS_CA", str(DeploymentDir(tmp_path / "theirs").ca_file))
    with pytest.raises(SetupError, match="cannot be trusted"):
        await connect(home, f"tls://127.0.0.1:{port}")


async def test_a_certificate_for_another_name_is_refused(secured, monkeypatch):
    home, port = secured
    monkeypatch.setenv("BIDPROOF_NATS_CA", str(home.ca_file))
    with pytest.raises(SetupError, match="mismatch"):
        await connect(home, f"tls://127.1:{port}")  # the same server, spelled another way


async def test_a_tls_url_never_falls_back_to_plain_text(tmp_path):
    init(tmp_path)
    server = NatsServer(DeploymentDir(tmp_path))
    await server.start()
    try:
        with pytest.raises(SetupError, match="cannot be trusted"):
            await connect(DeploymentDir(tmp_path), server.url.replace("nats://", "tls://"))
    finally:
        await server.stop()


@pytest.mark.parametrize("name", ["absent.pem", "admin.creds"])
async def test_an_unreadable_authority_is_named(name, tmp_path, monkeypatch):
    init(tmp_path)
    monkeypatch.setenv("BIDPROOF_NATS_CA", str(tmp_path / name))
    with pytest.raises(SetupError, match=f"cannot read a certificate from .*{name}"):
        await connect(DeploymentDir(tmp_path), f"tls://127.0.0.1:{free_port()}")


def test_keep_certifies_a_new_name_under_the_same_authority(tmp_path):
    init(tmp_path, "--node", "bus:4222")
    authority = x509.load_pem_x509_certificate(DeploymentDir(tmp_path).ca_file.read_bytes())

    again = ("--node", "bus:4222", "--public-name", "market.example.org")
    assert init(tmp_path, *again).exit_code == 2
    assert init(tmp_path, *again, "--keep").exit_code == 0

    server = x509.load_pem_x509_certificate((tmp_path / "nodes/1/server.pem").read_bytes())
    server.verify_directly_issued_by(authority)
    names = server.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert names.get_values_for_type(x509.DNSName) == ["bus", "market.example.org", "localhost"]


def test_a_lost_authority_is_never_replaced_in_silence(tmp_path):
    init(tmp_path, "--node", "bus:4222")
    (tmp_path / "keys/authority.pem").unlink()
    assert "is missing" in init(tmp_path, "--node", "bus:4222", "--keep").stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--node bus", "give HOST:PORT"),
        ('--node bu"s:1', "give HOST:PORT"),
        ("--database db:70000", "give HOST:PORT"),
        ("--node 0.0.0.0:4222", "that others connect to"),
        ("--node a:1 --node b:1", "two nodes"),
        ("--node a:1 --node a:2 --node a:3", "a host of its own"),
        ("--node a:1 --public-name bücher.example", "give a name or an address"),
        ("--public-name market.example.org", "give --node too"),
    ],
)
def test_init_refuses_a_wrong_option_before_it_writes(options, complaint, tmp_path):
    refused = init(tmp_path, *options.split())
    assert (refused.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert complaint in refused.stderr


def test_the_steps_that_init_prints_start_the_gateway_too(tmp_path):
    assert "serve ledger auctioneer verifier decisions gateway\n" in init(tmp_path).output


def test_a_folder_of_0_1_0_no_longer_has_its_nodes_run_jetstream(tmp_path):
    init(tmp_path)
    configuration = (tmp_path / "nats.conf").read_text()
    (tmp_path / "nats.conf").write_text(f'{configuration}jetstream {{ store_dir: "nats" }}\n')

    assert init(tmp_path, "--keep", "--node", "127.0.0.1:4222").exit_code == 0

    assert (tmp_path / "nodes/1/market.conf").read_text() == configuration
