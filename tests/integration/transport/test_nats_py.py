"""nats-py still has each fault that `transport.nats_py` mends. If one fails, drop that mend."""

import asyncio
import logging
import subprocess
from contextlib import asynccontextmanager

import pytest
from click.testing import CliRunner
from nats.aio.client import Client as PlainNats

from bidproof import SetupError, Unavailable
from bidproof.protocol.credentials import Credentials
from bidproof.protocol.keys import Key
from bidproof.transport.bus import Bus
from bidproof.transport.nats_py import Nats
from bidproof.transport.settings import DeploymentDir
from bidproof_cli.main import bidproof
from bidproof_local import readiness
from bidproof_local.ports import free_port
from bidproof_local.programs import find_nats_server
from bidproof_testing import until


@asynccontextmanager
async def connected(kind, url, creds):
    bus = Bus(url, Credentials.read(creds))
    bus.nats = kind()
    await bus.open(patience=10)
    try:
        yield bus
    finally:
        await bus.close()


def test_it_fails_on_a_reply_subject_that_is_not_text():
    message = (1, b"subject", b"\xff", b"{}", None)

    with pytest.raises(UnicodeDecodeError):
        PlainNats()._build_message(*message)
    assert Nats()._build_message(*message) is None


async def test_it_fails_on_headers_without_a_first_line():
    with pytest.raises(IndexError):
        await PlainNats()._process_headers(b"NATS/1.0")
    assert await Nats()._process_headers(b"NATS/1.0") is None


async def test_it_gives_up_reconnecting_when_a_socket_closes_in_the_handshake(market):
    async with connected(PlainNats, market.nats.url, market.home.admin_creds) as bus:

        def closed():
            raise RuntimeError("the handler is closed")  # as uvloop has it

        bus.nats._connect_command = closed
        await bus.nats._process_op_err(ConnectionResetError())

        with pytest.raises(RuntimeError):
            await asyncio.wait_for(bus.nats._reconnection_task, 10)


@pytest.mark.parametrize(("kind", "first"), [(PlainNats, b"PING"), (Nats, b"PUB ")])
async def test_its_ping_overtakes_what_was_just_published(market, kind, first):
    async with connected(kind, market.nats.url, market.home.admin_creds) as bus:
        await bus.nats.flush()
        transport, written = bus.nats._transport, []
        transport.write, transport.writelines = written.append, written.extend

        await bus.nats.publish("anything", b"")
        await bus.nats._send_ping()

        await until(lambda: len(written) >= 2)
        assert written[0][:4] == first


async def test_the_server_s_words_for_a_revoked_principal_are_known(market):
    creds = await market.enroll("ann", "requester")
    async with connected(Nats, market.nats.url, creds) as bus:
        await market.client.revoke("ann")

        await until(lambda: bus.nats.is_closed)
        with pytest.raises(Unavailable) as closed:
            await bus.publish("anything", b"")
        assert closed.value.reason == "revoked"
    with pytest.raises(SetupError, match="refused the credentials"):
        await Bus(market.nats.url, Credentials.read(creds)).open(patience=10)


async def test_a_revocation_just_after_the_login_is_a_refusal(market, monkeypatch):
    creds, connect = await market.enroll("ann", "requester"), Bus._connect
    bus = Bus(market.nats.url, Credentials.read(creds))

    async def connect_and_be_revoked():
        await connect(bus)
        await market.client.revoke("ann")
        await until(lambda: bus.nats.is_closed)

    monkeypatch.setattr(bus, "_connect", connect_and_be_revoked)

    with pytest.raises(SetupError, match="refused the credentials"):
        await bus.open(patience=30)
    with pytest.raises(Unavailable, match="revoked"):
        await bus.subscribe("anything", asyncio.sleep)


async def test_a_login_that_is_refused_once_is_tried_again(market, monkeypatch):
    creds, sign, signed = await market.enroll("ann", "requester"), Key.sign_raw, []

    def wrong_at_first(key, nonce):
        signed.append(nonce)
        return sign(key, nonce if len(signed) > 1 else b"")

    monkeypatch.setattr(Key, "sign_raw", wrong_at_first)

    async with connected(Nats, market.nats.url, creds) as bus:
        assert (bus.nats.is_connected, len(signed)) == (True, 2)


async def test_closing_its_tls_draws_a_warning(tmp_path, monkeypatch, caplog):
    home, port = DeploymentDir(tmp_path), free_port()
    CliRunner().invoke(bidproof, ["init", str(tmp_path), "--node", f"127.0.0.1:{port}"])
    monkeypatch.setenv("BIDPROOF_NATS_CA", str(home.ca_file))
    monkeypatch.setattr(logging.getLogger("asyncio"), "filters", [])
    command = [find_nats_server(), "--config", "nats.conf"]
    with subprocess.Popen(command, cwd=tmp_path / "nodes/1") as server:
        try:
            await asyncio.wait_for(readiness.listens("127.0.0.1", port), 60)
            async with connected(PlainNats, f"tls://127.0.0.1:{port}", home.admin_creds):
                pass
            await until(lambda: "from eof_received()" in caplog.text)
        finally:
            server.kill()
