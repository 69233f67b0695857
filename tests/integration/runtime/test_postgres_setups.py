"""Services work with the Postgres that people have, and say why when they cannot."""

import asyncio
import shutil
import uuid
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import pytest
from chaos.proxy import Proxy
from structlog.testing import capture_logs
from support.postgres import PgBouncer, Standby, at, running
from support.shortcuts import UNCHECKED, echo, run, sql

from bidproof import SetupError
from bidproof.runtime.config import SERVICES, Config, ServiceFolder
from bidproof.runtime.postgres.storage import Storage
from bidproof.runtime.replica import serve
from bidproof.transport.settings import DeploymentDir
from bidproof_deploy.certificates import SERVER_PEM, CertificateAuthority
from bidproof_deploy.deployment import LOOPBACK
from bidproof_ledger.service import SERVICE as LEDGER
from bidproof_local.ports import free_port
from bidproof_local.postgres import Postgres
from bidproof_local.readiness import check_database
from bidproof_testing.databases import connected, execute, scratch_database
from bidproof_testing.market import until

PASSWORD = "hunter2"
HINTS = (
    "connect_timeout=10&application_name=mine&pgbouncer=true&keepalives=1&keepalives_idle=30"
    "&channel_binding=prefer&gssencmode=disable&target_session_attrs=read-write&schema=public"
    "&options=-c%20work_mem%3D7MB%20--lock-timeout%3D9s&temp_buffers=9MB"
)


@pytest.fixture
async def url(bidproof_postgres):
    async with scratch_database(bidproof_postgres, migrated=False) as url:
        yield url


@pytest.fixture
async def guest(url):
    """A role that may only connect, and its URL."""
    name, owner = f"guest_{uuid.uuid4().hex}", urlsplit(url)
    await execute(url, f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
    return name, url.replace(f"{owner.username}:{owner.password}", f"{name}:{PASSWORD}")


def active(url):
    return Storage.take_over(url, "verifier", "bidproof_verifier", lambda: None)


async def shown(url, *settings):
    """Their values on a service's writing connection, which its readers must share."""
    query = "SELECT current_setting(name) FROM unnest($1::text[]) AS name"
    async with active(url) as storage:
        values = await storage.connection.fetch(query, settings)
        assert await storage.readers.fetch(query, settings) == values
    return [value for (value,) in values]


async def refusal(url):
    """What ends `serve`. It must end `dev` and `run` as well, before they start anything."""
    with pytest.raises(SetupError) as of_service:
        async with active(url) as storage:
            await storage.connection.fetch("SELECT * FROM cases")
    with pytest.raises(SetupError) as of_check:
        await check_database(url)
    assert PASSWORD not in f"{of_service.value} {of_check.value}"
    return str(of_service.value)


async def move_services(market, url):
    home_url, market.database_url = market.database_url, url
    for name in SERVICES:
        await market.kill_service(name)
    vitals = [market.start_service(name) for name in SERVICES]
    market.database_url = home_url
    return vitals


async def assert_it_works(market):
    await market.add_agent(echo())
    assert (await run(market, "hello", verify=UNCHECKED)).output == "hello"


async def test_a_providers_url_works_and_its_settings_hold(url):
    given = f"{url.replace('postgresql:', 'postgres:')}?{HINTS}&search_path=public"

    assert await shown(given, "work_mem", "lock_timeout", "temp_buffers", "search_path") == [
        *("7MB", "9s", "9MB"),
        "bidproof_verifier",
    ]


async def test_a_password_may_hold_an_at_sign(guest, url):
    name, given = guest
    await execute(url, f"ALTER ROLE {name} SUPERUSER PASSWORD 'a@b'")

    assert await shown(given.replace(PASSWORD, "a@b"), "session_authorization") == [name]


@pytest.mark.parametrize(
    ("preparation", "words"),
    [
        ("ALTER ROLE {role} PASSWORD 'other'", "password authentication failed for user"),
        ("ALTER ROLE {role} NOLOGIN", "is not permitted to log in"),
        ("REVOKE CONNECT ON DATABASE {database} FROM PUBLIC", "permission denied for database"),
        ("SELECT 'no right to make a schema'", "permission denied for database"),
        ("CREATE SCHEMA bidproof_verifier", "permission denied for schema bidproof_verifier"),
        ("ALTER DATABASE {database} SET default_transaction_read_only = on", "read-only"),
    ],
)
async def test_a_missing_right_is_told_in_postgress_words(url, guest, preparation, words):
    await execute(url, preparation.format(role=guest[0], database=urlsplit(url).path[1:]))

    assert words in await refusal(guest[1])


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ("_misspelt", '_misspelt" does not exist'),
        ("?colour=red", 'unrecognized configuration parameter "colour"'),
        ("?options=-c%20work_mem%3Dlots", 'invalid value for parameter "work_mem"'),
        ("?options=endpoint%3Dep-1", "invalid command-line argument"),
        ("?shared_buffers=1GB", "cannot be changed without restarting"),
        ("?connect_timeout=soon", "whole number of seconds"),
        ("?sslmode=sometimes", "`sslmode` parameter must be one of"),
        ("?sslmode=verify-ca&sslrootcert=/no/such.pem", "/no/such.pem, cannot be read"),
        # Each of these asks for a protection that this connection would lack.
        ("?sslmode=require", "rejected SSL"),
        ("?ssl=true", "rejected SSL"),
        ("?channel_binding=require", "rejected SSL"),
        ("?channel_binding=required", "must be disable, prefer or require"),
        ("?gssencmode=require", "GSSAPI encryption is not supported"),
        ("?require_auth=scram-sha-256", '"require_auth"'),
    ],
)
async def test_a_mistake_in_the_url_is_named(bidproof_postgres, ending, words):
    assert words in await refusal(bidproof_postgres.url + ending)


@pytest.mark.parametrize(
    "given",
    [
        f"postgresql://ann:{PASSWORD}/more@{LOOPBACK}:1/db",
        f"postgresql://ann:{PASSWORD}?more@{LOOPBACK}:1/db",
        f"postgresql://ann:{PASSWORD}#more@{LOOPBACK}:1/db",
        f"postgresql://ann:[{PASSWORD}@{LOOPBACK}:1/db",
        f"postgresql://ann:{PASSWORD}",
        f"postgresql://ann:{PASSWORD}@{LOOPBACK}:99999/db",
        f"host={LOOPBACK} password={PASSWORD}",
    ],
)
async def test_a_url_that_cannot_be_read_is_refused_without_its_password(given):
    assert "must look like postgresql://" in await refusal(given)


async def test_a_database_that_cannot_hold_all_text_is_refused(bidproof_postgres):
    await execute(bidproof_postgres.url, "CREATE DATABASE l1 ENCODING LATIN1 TEMPLATE template0")

    assert "in LATIN1" in await refusal(bidproof_postgres.url_of("l1"))


async def test_a_server_that_is_too_old_is_refused(url, monkeypatch):
    monkeypatch.setattr("bidproof.runtime.postgres.connections.OLDEST_POSTGRES", 99)

    assert "needs 99 or later" in await refusal(url)


async def test_the_check_of_a_database_leaves_nothing_in_it(url):
    await check_database(url)

    async with connected(url) as connection:
        assert not await connection.fetchval("SELECT to_regnamespace('bidproof_ledger')::text")


async def test_a_service_that_loses_its_rights_ends_and_doctor_says_why(market, shell, monkeypatch):
    monkeypatch.setattr("bidproof_cli.commands.doctor._PATIENCE_SECONDS", 0.5)
    await market.kill_service("ledger")
    role = f"guest_{uuid.uuid4().hex}"
    await sql(market, f"CREATE ROLE {role}")
    await sql(market, f"GRANT USAGE ON SCHEMA bidproof_ledger TO {role}")
    await sql(market, f"GRANT SELECT ON bidproof_ledger.migrations TO {role}")
    folder = ServiceFolder(market.home.of_service("ledger"))
    config = Config(market.nats.url, f"{market.database_url}?role={role}", folder, market.tuning)

    with pytest.raises(SetupError, match="permission denied for table"):
        await asyncio.wait_for(serve(LEDGER, config), 30)

    said = await shell.says("doctor", status=1, BIDPROOF_DATABASE_URL=f"{market.database_url}_x")
    assert '_x" does not exist' in said


@asynccontextmanager
async def over_tls(folder):
    """A Postgres that takes only TLS. Yield its URL, and its authority's certificate."""
    (folder / "keys").mkdir()
    authority = CertificateAuthority.of(DeploymentDir(folder))
    async with running(Postgres(folder / "postgres", fsync=False)) as postgres:
        data = folder / "postgres/data"
        authority.issue(data, [LOOPBACK])
        shutil.chown(data / SERVER_PEM, data.stat().st_uid)
        (data / "pg_hba.conf").write_text("hostssl all all all scram-sha-256\n")
        with (data / "postgresql.conf").open("a") as settings:
            print(
                f"ssl=on\nssl_cert_file='{SERVER_PEM}'\nssl_key_file='{SERVER_PEM}'", file=settings
            )
        await postgres.stop()
        await postgres.start()
        yield postgres.url, DeploymentDir(folder).ca_file


async def test_channel_binding_is_met_by_checking_the_servers_certificate(tmp_path, monkeypatch):
    async with over_tls(tmp_path) as (url, authority):
        as_neon_has_it = f"{url}?sslmode=require&channel_binding=require"
        assert await shown(f"{url}?sslmode=require", "ssl") == ["on"]
        assert "no pg_hba.conf entry" in await refusal(f"{url}?sslmode=disable")

        assert "certificate verify failed" in await refusal(as_neon_has_it)
        assert await shown(f"{as_neon_has_it}&sslrootcert={authority}", "ssl") == ["on"]

        monkeypatch.setenv("SSL_CERT_FILE", str(authority))  # which makes it a public one
        for given in (as_neon_has_it, f"{url}?sslrootcert=system", f"{url}?sslmode=verify-full"):
            assert await shown(given, "ssl") == ["on"]


async def test_a_url_with_several_hosts_finds_the_primary(bidproof_postgres, url, tmp_path):
    primary = bidproof_postgres.port
    async with (
        running(Standby(tmp_path / "standby", bidproof_postgres)) as standby,
        Proxy(primary) as frozen,
    ):
        frozen.freeze()
        listed = at(url, free_port(), frozen.port, standby.port, primary)
        in_options = f"{at(url)}?host={LOOPBACK},{LOOPBACK}&port={standby.port},{primary}"

        assert await shown(f"{listed}?connect_timeout=2", "port") == [str(primary)]
        assert await shown(in_options, "port") == [str(primary)]


async def test_a_lone_standby_is_waited_out_in_plain_sight(market, bidproof_postgres, tmp_path):
    async with running(Standby(tmp_path / "standby", bidproof_postgres)) as standby:
        url = at(market.database_url, standby.port)
        told = f"Postgres at {LOOPBACK}:{standby.port} is a read-only standby"
        with pytest.raises(SetupError, match=told):
            await check_database(url)

        with capture_logs() as logs:
            vitals = await move_services(market, url)
            await until(lambda: all(each.problems() == [told] for each in vitals))
        assert {line["service"] for line in logs if line.get("error") == told} == set(SERVICES)
        assert "service_active" not in {line["event"] for line in logs}

        await execute(url, "SELECT pg_promote()")
        await assert_it_works(market)
        await until(lambda: not any(each.problems() for each in vitals))


async def test_a_market_works_through_pgbouncer_in_session_mode(market, tmp_path):
    async with running(PgBouncer(tmp_path / "pooler", market.database_url, "session")) as pooler:
        url = f"{pooler.url}?{HINTS}"
        await move_services(market, url)
        await assert_it_works(market)

        stood_by = []
        taking = Storage.take_over(url, "ledger", "bidproof_ledger", lambda: stood_by.append(True))
        taken = asyncio.ensure_future(taking.__aenter__())
        await until(lambda: stood_by)
        await market.kill_service("ledger")
        storage = await asyncio.wait_for(taken, 30)
        [(silence,)] = await storage.connection.fetch("SHOW idle_session_timeout")
        await taking.__aexit__(None, None, None)
        assert silence == "8s"

        assert "no such database" in await refusal(f"{pooler.url}_x")
        wrong = pooler.url.replace(urlsplit(url).password, PASSWORD)
        assert "authentication failed" in await refusal(wrong)


@pytest.mark.parametrize("mode", ["transaction", "statement"])
async def test_a_pooler_that_shares_sessions_is_refused_before_one_is_changed(url, tmp_path, mode):
    async with running(PgBouncer(tmp_path / "pooler", url, mode)) as pooler:
        assert f"{mode} " in await refusal(pooler.url)

        async with connected(url) as connection:
            changed = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE '%set\\_config(%'"
            assert not await connection.fetchval(f"{changed} AND datname = current_database()")
