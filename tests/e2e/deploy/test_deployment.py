import asyncio
import signal
import stat

import pytest

from bidproof import Client, Conflict, SetupError
from bidproof.protocol.credentials import Credentials
from bidproof.transport.settings import DeploymentDir
from bidproof_deploy import deployment
from bidproof_local import programs
from bidproof_local.ports import free_port
from bidproof_local.postgres import Postgres


@pytest.fixture
async def postgres(tmp_path):
    postgres = Postgres(tmp_path / "postgres", fsync=False)
    await postgres.start()
    yield postgres
    await postgres.stop()


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


async def test_a_deployment_started_by_hand_works_and_its_agents_stop_gently(user, postgres):
    port = free_port()
    user.bidproof("init", "made here", "--port", str(port)).exits(0)
    home = DeploymentDir((user.folder / "made here").rename(user.home))
    nats = user.start(programs.find_nats_server(), "--config", "nats.conf", folder=home.path)
    services = user.bidproof(
        "serve", "ledger", "auctioneer", "verifier", BIDPROOF_DATABASE_URL=postgres.url
    )
    nats.until(lambda: "Server is ready" in nats.stderr)

    async with Client.connect(f"nats://127.0.0.1:{port}", home.admin_creds) as admin:
        creds = user.folder / "ann.creds"
        await admin.enroll("ann", "agent", creds, owner="ann", capabilities={"double": 1.0})

        async def told_to_stop_while_holding(n):
            agent = user.bidproof("agent", "doubler.py", "--creds", creds)
            row = {"n": n, "gate": f"gate-{n}"}
            await admin.submit("double", row, id=f"row-{n}", verify={"method": "none"})
            agent.until(lambda: n in user.runs())
            agent.process.terminate()
            while (await admin.agents())[0].slots:
                await asyncio.sleep(0.05)
            return agent

        patient = await told_to_stop_while_holding(1)
        user.write("gate-1")
        patient.exits(0)
        assert (await admin.wait("row-1", timeout=60)).output == 2

        hurried = await told_to_stop_while_holding(2)
        hurried.process.terminate()
        hurried.exits(128 + signal.SIGTERM)

    services.process.terminate()
    services.exits(0)


def test_serve_names_the_setting_that_it_lacks(user):
    assert "BIDPROOF_DIR" in user.bidproof("serve", "ledger").exits(2).stderr
    deployment.init(DeploymentDir(user.home))
    assert "BIDPROOF_DATABASE_URL" in user.bidproof("serve", "ledger").exits(2).stderr


def test_only_their_owner_can_read_a_deployments_secrets(tmp_path):
    deployment.init(DeploymentDir(tmp_path))

    secrets = [*tmp_path.rglob("*.creds"), *tmp_path.rglob("*.seed")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in secrets} == {0o600}
    assert {seed.parent.name for seed in tmp_path.glob("services/*/*.seed")} == {"ledger"}


def test_init_never_replaces_keys_even_of_a_deployment_that_has_lost_a_file(tmp_path):
    deployment.init(DeploymentDir(tmp_path))
    (tmp_path / "nats.conf").unlink()
    before = files_of(tmp_path)

    with pytest.raises(Conflict, match="already holds a deployment"):
        deployment.init(DeploymentDir(tmp_path))
    assert files_of(tmp_path) == before


def test_an_init_that_broke_off_is_done_again(tmp_path):
    home = DeploymentDir(tmp_path)
    home.nats_url_file.mkdir()
    with pytest.raises(SetupError, match="cannot write"):
        deployment.init(home)
    assert not deployment.exists(home)

    home.nats_url_file.rmdir()
    deployment.init(home)
    assert deployment.exists(home)
    assert Credentials.read(home.admin_creds).deployment in (tmp_path / "nats.conf").read_text()


def test_a_postgres_that_is_too_old_or_lacks_initdb_is_passed_over(tmp_path, monkeypatch):
    def install(version, *names):
        folder = tmp_path / version
        folder.mkdir()
        for name in names:
            (folder / name).write_text(f"#!/bin/sh\necho '{name} (PostgreSQL) {version}'\n")
            (folder / name).chmod(0o755)
        return folder

    folders = [install("14.9", "postgres", "initdb"), install("17.2", "postgres")]
    monkeypatch.setattr(programs, "_folders", lambda: folders)
    find = programs.find_postgres.__wrapped__
    with pytest.raises(SetupError, match="apt install postgresql"):
        find()

    folders.append(install("16.1", "postgres", "initdb"))
    assert find() == folders[-1]
    with pytest.raises(SetupError, match="15, which wrote this data"):
        find(15)
