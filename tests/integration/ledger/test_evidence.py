"""The evidence registry, against a real ledger."""

import asyncio
import json
import re

import pytest
from support.shortcuts import UNCHECKED, back_up, echo, run, sql

from bidproof import Conflict, Forbidden, Invalid, NotFound, TooLarge
from bidproof.campaigns.evidence import Preparation, SignedObservation
from bidproof.campaigns.requests import Prepare
from bidproof.protocol.credentials import Credentials
from bidproof.transport.bus import Bus
from bidproof_testing.market import until


def seen(source, index, **more):
    return {"source_evidence_id": source, "event_index": index, "hypothesis": "it helps", **more}


async def registry_of(client, *agents, id="tune"):
    campaign = client.campaign(id)
    await campaign.create(lanes=[{"agent_id": agent, "lane_id": agent} for agent in agents])
    return campaign.evidence


async def append(evidence, *observations, **options):
    return await evidence.commit(await evidence.prepare(observations, **options))


def sources(observations):
    return [observation.statement.source_evidence_id for observation in observations]


async def test_a_reader_sees_an_append_only_once_it_is_committed_and_logged_once(market):
    evidence = await registry_of(market.client)
    empty = await evidence.snapshot()
    prepared = await evidence.prepare([seen("é", 0), seen("b", 3), seen("Z", 1, payload=[1.5])])
    assert await evidence.snapshot() == empty
    assert (prepared.before.hash, prepared.before.count) == (empty.hash, 0)

    head = await evidence.commit(prepared)
    snapshot = await evidence.snapshot()
    snapshot.check()
    assert head == prepared.after
    assert (snapshot.hash, snapshot.cutoff) == (head.hash, 3)
    assert sources(snapshot.observations) == ["Z", "b", "é"]

    await append(evidence, seen("a", 4))
    assert await evidence.commit(prepared) == await evidence.commit(prepared.hash) == head
    assert sources([o async for o in evidence.observations(head)]) == ["Z", "b", "é"]
    rows = await sql(market, "SELECT entry FROM bidproof_ledger.log ORDER BY index")
    logged = [entry for (text,) in rows if (entry := json.loads(text))["kind"] == "evidence"]
    assert [(entry["count"], entry["cutoff"]) for entry in logged] == [(3, 3), (4, 4)]
    assert logged[0]["snapshot"] == head.hash
    assert "it helps" not in str(logged)

    with pytest.raises(Conflict, match="below the committed one, 4"):
        await evidence.snapshot(3)
    ahead = await evidence.snapshot(9)
    ahead.check()
    assert ahead.hash != (await evidence.head(4)).hash
    assert (await append(evidence, cutoff=9)).hash == ahead.hash


async def test_prepare_refuses_what_would_break_the_registry_or_its_report(market):
    evidence = await registry_of(market.client)
    with pytest.raises(Invalid, match="needs a cutoff"):
        await evidence.prepare()
    head = await append(evidence, seen("old", 5))
    await market.client.submit("work", id="open")
    await evidence.prepare([seen("held", 6)])
    elsewhere = (await registry_of(market.client, id="other")).sign(seen("a", 6))
    signed = evidence.sign(seen("a", 6))
    edited = SignedObservation(**signed.model_dump() | {"body": signed.body.replace("it", "It")})
    garbled = SignedObservation(**signed.model_dump() | {"body": "{"})
    for observations, cutoff, error, words in [
        ([seen("a", 6), seen("a", 7)], None, Invalid, "repeated"),
        ([seen("old", 6)], None, Conflict, "already committed"),
        ([seen("a", 6), seen("b", 5)], None, Conflict, "not above the committed cutoff"),
        ([seen("a", 8)], 7, Invalid, "below the highest"),
        ([], None, Invalid, "needs a cutoff"),
        ([], 5, Invalid, "needs a cutoff above"),
        ([seen("held", 6)], None, Conflict, "already open"),
        ([seen("a", 6, task="none")], None, NotFound, "no task"),
        ([seen("a", 6, task="open")], None, Conflict, "not accepted"),
        ([seen("a", 6, payload={"log": ["/home/me/run.log"]})], None, Invalid, "absolute path"),
        ([seen("a", 6, hypothesis="password=hunter2")], None, Invalid, "credential"),
        ([seen("a", 6, payload={"dev_metric": "high"})], None, Invalid, "dev_metric"),
        ([seen("a", 6, payload="x " * 40_000)], None, TooLarge, "64 KiB"),
        ([elsewhere], None, Invalid, "another campaign"),
        ([edited], None, Invalid, "signature"),
        ([garbled], None, Invalid, "index 0"),
    ]:
        with pytest.raises(error, match=words):
            await evidence.prepare(observations, cutoff=cutoff)
    assert await evidence.head() == head
    assert len(await evidence.preparations()) == 1

    for cutoff in range(10, 25):
        await evidence.prepare(cutoff=cutoff)
    with pytest.raises(TooLarge, match="16 open"):
        await evidence.prepare(cutoff=25)


async def test_commit_takes_only_an_open_unaltered_preparation_and_one_of_a_race(market):
    evidence, other = await registry_of(market.client), await registry_of(market.client, id="other")
    prepared = await evidence.prepare([seen("a", 1)])
    for change in (
        {"observations": [evidence.sign(seen("b", 1))]},
        {"after": prepared.after.model_copy(update={"cutoff": 2})},
        {"before": prepared.before.model_copy(update={"count": 1})},
    ):
        with pytest.raises(Invalid, match="altered"):
            await evidence.commit(prepared.model_copy(update=change))
    for registry, unknown in ((evidence, "0" * 64), (other, prepared)):
        with pytest.raises(NotFound):
            await registry.commit(unknown)
    await evidence.abort(prepared)
    await evidence.abort(prepared)
    with pytest.raises(Conflict, match="aborted"):
        await evidence.commit(prepared)

    rivals = [await evidence.prepare([seen(source, 1)]) for source in "ab"]
    ends = await asyncio.gather(*map(evidence.commit, rivals), return_exceptions=True)
    assert ends[0] == await evidence.head() == prepared.after
    assert isinstance(ends[1], Conflict) and "last changed" in str(ends[1])
    with pytest.raises(Conflict, match="append-only"):
        await evidence.abort(rivals[0])
    assert await sql(market, "SELECT * FROM bidproof_ledger.drafts") == []


async def test_preparations_survive_a_restart_and_a_lost_reply_and_then_expire(market):
    evidence = await registry_of(market.client)
    credentials = Credentials.read(market.home.admin_creds)
    fields = json.loads(evidence.sign(seen("a", 1, payload=1)).body)
    body = json.dumps(fields | {"payload": 1.0}, indent=3)  # as another language might spell it
    key = credentials.key
    signed = SignedObservation(body=body, signature=key.sign(body.encode()), public_key=key.public)
    request = Prepare(campaign="tune", observations=[signed], request_id="once").to_json()
    bus = Bus(market.nats.url, credentials)
    await bus.open(10)
    try:
        prepared = await bus.request("prepare_evidence", request, Preparation, patience=30)
        await market.kill_service("ledger")
        market.start_service("ledger")
        assert await bus.request("prepare_evidence", request, Preparation, patience=30) == prepared
    finally:
        await bus.close()
    await evidence.commit(prepared)
    assert (await evidence.snapshot()).observations == [signed]

    brief = await evidence.prepare([seen("b", 2)], expires_in=0.01)

    async def is_gone():
        return not await sql(market, "SELECT * FROM bidproof_ledger.drafts")

    await until(is_gone)
    with pytest.raises(Conflict, match="expired"):
        await evidence.commit(brief)


async def test_a_lanes_agent_proposes_and_only_the_requester_or_an_admin_commits(market):
    lab, rival = await market.add_client("lab"), await market.add_client("rival")
    ann, bob, eve = [await market.add_client(name, "agent") for name in ("ann", "bob", "eve")]
    labs = await registry_of(lab, "ann", "bob")
    anns, bobs, eves, rivals, admins = (
        client.campaign("lab/tune").evidence for client in (ann, bob, eve, rival, market.client)
    )
    proposed = await anns.prepare([seen("a", 1)])
    for outsider in (eves, rivals):
        for attempt in (outsider.snapshot(), outsider.prepare(cutoff=1), outsider.abort(proposed)):
            with pytest.raises(NotFound):
                await attempt
    with pytest.raises(NotFound):
        await rivals.commit(proposed)
    with pytest.raises(NotFound):
        await bobs.preparation(proposed.hash)
    in_anns_name = SignedObservation(
        **eves.sign(seen("a", 1)).model_dump() | {"body": anns.sign(seen("a", 1)).body}
    )
    for attempt in (
        anns.commit(proposed),
        bobs.abort(proposed),
        bobs.prepare([anns.sign(seen("b", 1))]),
        labs.prepare([eves.sign(seen("e", 1))]),
        labs.prepare([in_anns_name]),
    ):
        with pytest.raises(Forbidden):
            await attempt

    (listed,) = await labs.preparations()
    assert await labs.preparation(listed.hash) == proposed
    await labs.commit(listed.hash)
    await append(admins, bobs.sign(seen("b", 2)))
    assert [o.statement.author for o in (await bobs.snapshot()).observations] == ["ann", "bob"]


async def test_a_snapshot_of_many_pages_is_named_by_its_content_alone(market):
    await market.add_agent(echo())
    await run(market, id="cited", verify=UNCHECKED)
    evidence = await registry_of(market.client)
    many = [seen(f"s{n * 7 % 1100}", n, task="cited") for n in range(1100)]
    await append(evidence, *many[:600])
    head = await append(evidence, *many[600:])
    snapshot = await evidence.snapshot()
    snapshot.check()
    assert (snapshot.hash, len(snapshot.observations)) == (head.hash, 1100)

    swapped = [*snapshot.observations[:-1], evidence.sign(seen("z", 1))]
    for change in ({"cutoff": 2000}, {"observations": swapped}, {"count": 1}):
        with pytest.raises(Invalid):
            snapshot.model_copy(update=change).check()


def replacing(old, new):
    return f"convert_to(replace(convert_from(body, 'UTF8'), '{old}', '{new}'), 'UTF8')"


TAMPERING = {
    f"UPDATE observations SET body = {replacing('helps', 'hurts')} WHERE source = 'b'": (
        "signature of the observation 'b' is wrong"
    ),
    "UPDATE observations SET body = 'torn' WHERE source = 'b'": "'b' is damaged",
    "UPDATE observations SET source = 'z' WHERE source = 'a'": "'z' is damaged",
    "UPDATE observations SET event_index = 0 WHERE source = 'b'": "'b' is damaged",
    """UPDATE observations SET measures = '{"dev_metric": 9}'""": "'a' is damaged",
    "UPDATE observations SET measures = NULL": "'b' is damaged",
    "DELETE FROM observations WHERE source = 'a'": "its observations make",
    "UPDATE campaigns SET count = 1, cutoff = 1 WHERE count = 2": "its row has",
    "UPDATE campaigns SET cutoff = 9 WHERE count = 2": "its row has",
    "UPDATE campaigns SET count = 1 WHERE count = 0": "the log has no commit",
    "DELETE FROM campaigns WHERE count = 2": "cannot be read",
}


async def test_an_audit_holds_the_stored_evidence_against_the_log(market):
    evidence = await registry_of(await market.add_client("lab"))
    await registry_of(market.client, id="empty")
    await append(evidence, seen("a", 1))
    await append(evidence, seen("b", 2, payload={"dev_metric": 0.5}))
    restore = await back_up(market, ["campaigns", "observations"])

    for statement, words in TAMPERING.items():
        assert (await market.client.log.audit()).findings == []
        await sql(market, re.sub("(?=observations|campaigns)", "bidproof_ledger.", statement))

        audit = await market.client.log.audit()

        assert words in audit.findings[0].message, statement
        assert audit.findings[0].index == (None if "no commit" in words else audit.size - 1)
        await restore()


async def test_commits_during_an_audit_are_no_finding(market):
    evidence = await registry_of(market.client)

    async def keep_appending():
        for n in range(30):
            await append(evidence, seen(f"s{n}", n))

    appending = asyncio.create_task(keep_appending())
    while not appending.done():
        assert (await market.client.log.audit()).findings == []
    await appending
