"""The files of deploy/, with local processes in place of containers."""

import json
import re
import shutil
import stat
import sys
import tempfile
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import asyncpg
import pytest
from support.compose import CLUSTER, DOCKERFILE, IMAGE, SINGLE, Host, containers_of, require

from bidproof.runtime.config import SERVICES
from bidproof.transport.settings import DeploymentDir
from bidproof_deploy.certificates import CertificateAuthority

both = pytest.mark.parametrize("files", [SINGLE, CLUSTER], ids=["single", "cluster"])


@pytest.fixture
def host(request):
    if sys.platform != "linux":
        pytest.skip("each container needs a loopback address of its own")
    require(shutil.which("wget"), "NATS's health check needs wget")
    # Not tmp_path: Postgres may run as another user, and the path of its socket must be short.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o711)
        host = Host(Path(folder), getattr(request, "param", SINGLE))
        yield host
        host.down()


def published(containers):
    return {
        (re.sub(r"-\d$", "", name), port["host_ip"], port["target"])
        for name, container in containers.items()
        for port in container.get("ports", ())
    }


def files_in(volume):
    return {
        path: path.read_bytes()
        for path in volume.iterdir()
        if path.is_file() and not path.is_symlink()
    }


def count_words(host, text):
    rows = host.volume("admin.0") / "rows.jsonl"
    rows.write_text(json.dumps({"text": text}))
    submit = ("submit", "/tmp/rows.jsonl", "--capability", "word_count", "--wait")
    return json.loads(host.run("admin", *submit))


def ask_gateway(host, name, path):
    token = host.run("admin", "token").strip()
    url = f"http://{host.endpoint(name, 8420)}{path}"
    request = Request(url, headers={"Authorization": f"Bearer {token}"})
    with build_opener(ProxyHandler({})).open(request, timeout=60) as answer:
        return json.load(answer)


@both
def test_only_the_gateway_and_the_bus_are_published_and_on_loopback_unless_asked(files):
    gateway = ("gateway", "127.0.0.1", 8420)
    assert published(containers_of(files)) == {gateway, ("nats", "127.0.0.1", 4222)}
    opened = containers_of(files, BIDPROOF_NATS_BIND="0.0.0.0")
    assert published(opened) == {gateway, ("nats", "0.0.0.0", 4222)}


@both
def test_each_container_is_confined_and_mounts_no_secrets_but_its_own(files):
    containers = containers_of(files)
    others = {
        "postgres": {"postgres", "postgres-data"},
        "gateway-2": {"gateway"},
        "enroll": {"admin", "agent-1", "agent-2", "agent-3"},
    }
    for name, container in containers.items():
        assert container["user"] == re.search(r"^USER (999:999)$", DOCKERFILE, re.M)[1]
        assert container["read_only"]
        once = name in ("init", "enroll", "admin")
        assert container["restart"] == ("no" if once else "unless-stopped")
        assert once or container["healthcheck"]
        if name != "init":
            mounted = {mount["source"] for mount in container["volumes"]}
            assert mounted - {"public"} == others.get(name, {name})
    on_database = {name for name, it in containers.items() if "database" in it.get("networks", ())}
    assert on_database == {"postgres", *SERVICES}


@both
def test_the_image_owns_each_folder_that_a_volume_is_written_through(files):
    owned = re.search(r"install --directory(.*?)\n\n", DOCKERFILE, re.S)[1].split()
    ours = [each for each in containers_of(files).values() if each["image"] == IMAGE]
    assert {mount["target"] for each in ours for mount in each["volumes"]} <= set(owned)


def test_the_deployment_takes_a_task_through_with_its_secrets_in_private_files(host):
    host.up()

    listed = host.run("admin", "agents", "--json")
    assert listed.count('"online": true') == 3  # as their health checks said
    done = count_words(host, "to be or not")
    assert (done["status"], done["output"]) == ("accepted", {"words": 4})
    assert {done["agent"], *done["verifiers"]} == {"example-1", "example-2", "example-3"}
    assert ask_gateway(host, "gateway", f"/api/tasks/{done['id']}")["status"] == "accepted"

    volumes = ("keys", "admin", "postgres", "nats-1", "gateway", "agent-1", *SERVICES)
    files = [path for volume in volumes for path in files_in(host.volume(volume))]
    readable = {path.name for path in files if stat.S_IMODE(path.stat().st_mode) != 0o600}
    assert readable == {"ca.pem", "nats.conf"}
    assert [path.name for path in host.volume("public").iterdir()] == ["ca.pem"]
    assert "PRIVATE" not in (host.volume("public") / "ca.pem").read_text()


@pytest.mark.parametrize("host", [CLUSTER], indirect=True, ids=["cluster"])
async def test_the_cluster_takes_a_task_through_without_a_node_and_half_its_services(host):
    host.up()

    for name in ("nats-1", "gateway", *SERVICES):
        host.containers[name][0].process.kill()

    done = count_words(host, "to be")
    assert done["output"] == {"words": 2}
    assert ask_gateway(host, "gateway-2", f"/api/tasks/{done['id']}")["status"] == "accepted"


async def test_a_role_reaches_only_its_own_schema_over_tls_and_outlives_a_second_up(host, tmp_path):
    host.up("postgres")
    url = (host.volume("verifier") / "database.url").read_text().strip()
    verifier = await asyncpg.connect(url)
    await verifier.execute("CREATE TABLE bidproof_verifier.kept AS SELECT 7 AS n")
    for beyond in ("TABLE bidproof_ledger.t ()", "TABLE public.t ()", "SCHEMA other"):
        with pytest.raises(asyncpg.InsufficientPrivilegeError):
            await verifier.execute(f"CREATE {beyond}")
    await verifier.close()

    with pytest.raises(asyncpg.InvalidAuthorizationSpecificationError, match="no encryption"):
        await asyncpg.connect(url, ssl="disable")
    for role in ("bidproof_ledger", "postgres"):
        with pytest.raises(asyncpg.InvalidPasswordError):
            await asyncpg.connect(url, user=role)
    with pytest.raises(OSError, match="certificate verify failed"):
        await asyncpg.connect(f"{url.partition('sslrootcert')[0]}sslrootcert={stranger(tmp_path)}")

    def lasting():
        return [files_in(host.volume(name)) for name in ("keys", "public", "admin", *SERVICES)]

    before = lasting()
    host.down()
    host.up("postgres")
    assert lasting() == before
    verifier = await asyncpg.connect(url)
    assert await verifier.fetchval("SELECT n FROM bidproof_verifier.kept") == 7
    await verifier.close()


def stranger(folder):
    """The certificate of another deployment's authority."""
    (folder / "keys").mkdir()
    CertificateAuthority.of(DeploymentDir(folder))
    return DeploymentDir(folder).ca_file
