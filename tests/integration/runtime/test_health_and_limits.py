import asyncio
import json
import os
import sys
import urllib.error
import urllib.request

import asyncpg
import pytest
from support.shortcuts import UNCHECKED, Gate, agent_of, echo, raw_agent, run, run_all, sql

from bidproof import (
    Client,
    Conflict,
    Forbidden,
    SetupError,
    TooLarge,
    Unauthorized,
    Unavailable,
    check_receipt,
)
from bidproof.protocol import subjects
from bidproof.protocol.replies import Done
from bidproof.runtime.health import metrics as signs
from bidproof.runtime.health.server import serving_health
from bidproof_testing.market import until


async def command(market, *arguments, cwd=None):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "bidproof_cli", *arguments),
        env=os.environ | market.environment,
        cwd=cwd,
        stdout=asyncio.subprocess.PIPE,
    )
    output, _ = await process.communicate()
    return process.returncode, output.decode()


async def get(port, path):
    def fetch():
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(f"http://127.0.0.1:{port}{path}", timeout=10) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    return await asyncio.to_thread(fetch)


async def is_refused(market, creds):
    try:
        async with Client.connect(market.nats.url, creds):
            return False
    except SetupError:
        return True


def gateway(market):
    return Client.connect(market.nats.url, market.home.of_service("gateway") / "nats.creds")


@pytest.mark.market(lease_seconds=600)
async def test_revoke_cuts_a_live_agent_off_frees_its_work_and_holds_after_a_restart(market):
    async with raw_agent(market, "rogue") as rogue:
        await rogue.offer()
        await market.client.submit_many(
            {"id": id, "capability": "work", "verify": UNCHECKED, "max_rounds": 1} for id in "ab"
        )
        await rogue.answer(await rogue.take(), "done before")
        await rogue.take()
        await market.add_agent(echo(), "honest")

        await market.client.revoke("rogue")

        await until(lambda: not rogue.bus.nats.is_connected)
        with pytest.raises(Unavailable, match="rogue has been revoked"):
            await rogue.offer()
    assert (await market.client.wait("b", timeout=30)).agent == "honest"
    await market.kill_service("ledger")
    await market.nats.kill()
    await market.nats.start()
    assert await is_refused(market, market.home.path / "principals" / "rogue.creds")
    market.start_service("ledger")
    with pytest.raises(Conflict, match="never used again"):
        await market.enroll("rogue")
    assert check_receipt(await market.client.log.receipt("a"), await market.client.log.key()).ok
    assert (await market.client.log.audit()).findings == []


async def test_a_secret_key_never_leaves_its_machine(market, tmp_path):
    _, public_key = await command(market, "creds", "new", "far.creds", cwd=tmp_path)
    await market.client.enroll(
        "far", "requester", tmp_path / "far.jwt", public_key=public_key.strip()
    )
    secret = (tmp_path / "far.creds").read_text().strip()

    assert (await command(market, "creds", "complete", "far.creds", "far.jwt", cwd=tmp_path))[
        0
    ] == 0

    assert secret not in (tmp_path / "far.jwt").read_text()
    assert (tmp_path / "far.creds").stat().st_mode & 0o777 == 0o600
    async with Client.connect(market.nats.url, tmp_path / "far.creds") as far:
        assert (await far.submit("work")).created


async def test_a_token_has_its_principals_rights_until_it_is_revoked(market):
    ann = await market.add_client("ann")
    token, other = await ann.tokens.issue(), await market.client.tokens.issue("ann")
    async with gateway(market) as front:
        as_ann = await front.on_behalf_of(token)
        await as_ann.submit("work", id="t")
        assert ((await ann.get("t")).requester, await as_ann.agents()) == ("ann", [])
        for overreach in (as_ann.tokens.issue(), ann.tokens.issue("admin"), as_ann.revoke("admin")):
            with pytest.raises(Forbidden):
                await overreach
        with pytest.raises(Unauthorized):
            await front.get("t")
        assert token not in str(await sql(market, "TABLE bidproof_ledger.tokens"))

        await ann.tokens.revoke(token)
        with pytest.raises(Unauthorized):
            await as_ann.get("t")
        await market.client.revoke("ann")
        with pytest.raises(Forbidden, match="revoked"):
            await front.on_behalf_of(other)


async def test_a_login_token_works_once_and_for_nothing_else(market):
    login = await market.client.tokens.issue(once=True)
    brief = await market.client.tokens.issue(seconds=0.001)
    async with gateway(market) as front:
        with pytest.raises(Unauthorized):
            await front.on_behalf_of(login)

        session = await front.tokens.redeem(login)

        assert (await front.on_behalf_of(session)).name == "admin"
        for refused in (
            front.tokens.redeem(login),
            front.tokens.redeem(session),
            front.on_behalf_of(brief),
        ):
            with pytest.raises(Unauthorized):
                await refused


@pytest.mark.market(requests_per_second=200)
async def test_a_flooding_principal_is_refused_quickly_and_starves_no_other(market):
    await market.add_agent(echo())
    async with raw_agent(market, "flood", role="requester") as flood:
        subject = subjects.said_by("flood", "submit")
        body = json.dumps({"tasks": [{"capability": "nobody"}]}).encode()
        asking = (flood.bus.ask(subject, body, Done, 30) for _ in range(2000))

        done, *replies = await asyncio.gather(
            run(market, verify=UNCHECKED), *asking, return_exceptions=True
        )

        refused = [reply for reply in replies if isinstance(reply, Unavailable)]
        assert (done.status, len(refused) > 0) == ("accepted", True)
        assert all("200 requests a second" in str(reply) for reply in refused)
        assert await flood.say("submit", body), "a client that backs off gets through"


@pytest.mark.market(max_open_tasks=3)
async def test_a_client_backs_off_from_its_limit_of_open_tasks_until_there_is_room(market):
    gate = Gate()
    await market.add_agent(agent_of(gate))
    task = {"capability": "work", "verify": UNCHECKED}
    await market.client.submit_many([task] * 3)
    async with Client.connect(market.nats.url, market.home.admin_creds, patience=1) as hasty:
        with pytest.raises(Unavailable, match="limit of 3"):
            await hasty.submit_many([task])
    assert (await (await market.add_client("ann")).submit("work")).created

    patient = asyncio.create_task(run_all(market.client, [task]))
    gate.open()

    assert (await patient)[0].status == "accepted"


@pytest.mark.market(max_stored_bytes=1000)
async def test_stored_bytes_are_limited(market, tmp_path):
    await market.client.submit("work", "x" * 600)
    (tmp_path / "f").write_text("x" * 1001)

    for too_much in (market.client.submit("work", "y" * 600), market.client.upload(tmp_path / "f")):
        with pytest.raises(TooLarge, match="1,000 stored bytes"):
            await too_much


async def test_readiness_notices_a_stuck_database(market, monkeypatch):
    monkeypatch.setattr(signs, "_STALE_SECONDS", 3)
    await market.kill_service("ledger")
    active = market.start_service("ledger")
    await market.add_agents(echo())
    standby = market.start_service("ledger")
    await run(market)

    async def says(status, words=""):
        async def answers():
            answer = await get(port, "/readyz")
            return answer[0] == status and words in answer[1]

        await until(answers)

    with serving_health("127.0.0.1:0", [active, standby]) as port:
        await says(200)
        _, metrics = await get(port, "/metrics")
        for line in (
            'bidproof_backlog{service="ledger"}',
            'bidproof_outbox_age_seconds{service="ledger"}',
            'bidproof_stage_seconds_count{service="ledger",stage="verifying"}',
            'bidproof_events_total{event="lease_lost",service="auctioneer"}',
            'bidproof_events_total{event="disagreement",service="verifier"}',
        ):
            assert line in metrics

        blocker = await asyncpg.connect(market.database_url)
        await blocker.execute("BEGIN; LOCK bidproof_ledger.specs")
        stuck = asyncio.create_task(run(market))
        await says(503, signs.NO_DATABASE)
        assert (await get(port, "/healthz"))[0] == 200
        await blocker.close()
        assert (await stuck).status == "accepted"


async def test_doctor_names_what_is_wrong_and_what_to_do(market):
    assert await command(market, "doctor") == (0, "Every service answers, and nothing is stuck.\n")
    await market.client.submit("nobody")
    await market.kill_service("verifier")
    market.home.admin_creds.chmod(0o644)

    status, said = await command(market, "doctor")

    assert status == 1
    for words in ("bidproof serve verifier", "no agent that offers nobody", "chmod 600"):
        assert words in said


async def test_doctor_tells_a_pause_from_work_that_flows(market):
    release = asyncio.Event()

    async def report(job):
        job.progress(message="reading")
        await release.wait()

    await market.add_agent(agent_of(report))
    await market.client.submit("work", verify={"method": "none"})
    await market.client.submission("held").limit()
    await market.client.submission("held").pause()
    await market.client.submit("work", submission="held")

    async def both_are_told():
        return [each.kind for each in (await market.client.progress()).waiting] == [
            "limit",
            "running",
        ]

    await until(both_are_told)
    status, said = await command(market, "doctor", "--json")
    release.set()

    (found,) = map(json.loads, said.splitlines())
    assert status == 1
    assert "paused" in found["problem"]
    assert "resume" in found["remedy"]
