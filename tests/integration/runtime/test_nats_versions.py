"""No part of a market runs on a nats-server in which a client can publish beyond its rights."""

import asyncio
import re
from contextlib import closing, suppress

import pytest
from support.paths import ROOT

from bidproof import SetupError
from bidproof.common.asyncio_tasks import end
from bidproof.runtime.config import Config, ServiceFolder
from bidproof.runtime.health.metrics import Vitals
from bidproof.runtime.health.server import watch_bus
from bidproof.runtime.replica import serve
from bidproof_deploy.deployment import LOOPBACK
from bidproof_local import programs
from bidproof_testing.market import until
from bidproof_verifier.service import SERVICE as VERIFIER

UNSAFE = ["2.11.0", "2.11.14", "2.11.15-RC.1", "2.12.0-preview.1", "2.12.5"]
SAFE = ["2.9.10", "2.10.27", "2.11.15", "2.12.6", "2.12.10", "2.14.0-RC.1", "2.14.5", "3.0.0"]


@pytest.fixture
def chosen_among(tmp_path, monkeypatch):
    def choose(*versions):
        for version in versions:
            program = tmp_path / version / "nats-server"
            program.parent.mkdir(exist_ok=True)
            program.write_text(f"#!/bin/sh\necho 'nats-server: v{version}'\n")
            program.chmod(0o755)
        monkeypatch.setattr(programs, "_folders", lambda: [tmp_path / each for each in versions])
        return programs.find_nats_server.__wrapped__().parent.name

    return choose


@pytest.mark.parametrize("version", SAFE)
def test_a_safe_program_is_chosen_over_all_the_unsafe_and_old_ones(chosen_among, version):
    assert chosen_among(*UNSAFE, "2.9.9", version) == version


@pytest.mark.parametrize("version", UNSAFE)
def test_an_unsafe_program_is_refused_with_the_reason(chosen_among, version):
    with pytest.raises(SetupError, match=f"{version}, in which a client can publish beyond"):
        chosen_among(version)


def test_compose_pins_a_series_that_is_safe_from_its_first_release(chosen_among):
    compose = (ROOT / "deploy/compose.yaml").read_text()
    [series] = re.findall(r"image: nats:(\d+\.\d+)-", compose)

    assert chosen_among(f"{series}.0") == f"{series}.0"


class Disguise:
    """A relay to the market's own server, which gives another version in its greeting."""

    def __init__(self, market, version):
        self._port, self._version, self._relays = market.nats.port, version, []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._relay, LOOPBACK, 0)
        self.url = f"nats://{LOOPBACK}:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await end(*self._relays)

    async def restart_as(self, version):
        self._version = version
        await end(*self._relays)

    async def _relay(self, from_client, to_client):
        async def pump(source, sink):
            while data := await source.read(1 << 16):
                sink.write(data)

        self._relays.append(asyncio.current_task())
        from_server, to_server = await asyncio.open_connection(LOOPBACK, self._port)
        with suppress(OSError, asyncio.CancelledError), closing(to_client), closing(to_server):
            claim = f'"version":"{self._version}"'.encode()
            to_client.write(re.sub(rb'"version":"[^"]+"', claim, await from_server.readline()))
            await asyncio.gather(pump(from_client, to_server), pump(from_server, to_client))


def verifier_on(url, market, vitals=None):
    folder = ServiceFolder(market.home.of_service("verifier"))
    return serve(VERIFIER, Config(url, market.database_url, folder, market.tuning), vitals)


async def test_a_service_refuses_an_unsafe_server(market):
    async with Disguise(market, "2.11.14") as server:
        with pytest.raises(SetupError, match=r"Upgrade it to 2\.11\.15"):
            await asyncio.wait_for(verifier_on(server.url, market), 30)


async def test_the_active_replica_a_standby_and_a_gateway_end_on_reconnecting_to_one(market):
    await market.kill_service("verifier")
    vitals = [Vitals("verifier"), Vitals("verifier"), Vitals("gateway")]
    gateway_creds = ServiceFolder(market.home.of_service("gateway")).creds
    async with Disguise(market, "2.12.6") as server:
        parts = asyncio.gather(
            verifier_on(server.url, market, vitals[0]),
            verifier_on(server.url, market, vitals[1]),
            watch_bus(vitals[2], server.url, gateway_creds),
            return_exceptions=True,
        )
        await until(lambda: not any(each.problems() for each in vitals))

        await server.restart_as("2.12.5")

        for error in await asyncio.wait_for(parts, 30):
            assert isinstance(error, SetupError)
            assert "2.12.5, in which a client can publish" in str(error)
