import hashlib
import json
import random

import pytest
from support.gateway import bearing, gateway, headers_of, ok, refusal, segment, sent_events
from support.shortcuts import UNCHECKED, echo

from bidproof import Client
from bidproof.proofs.receipts import check_receipt
from bidproof.protocol.limits import MAX_FILE_BYTES, MAX_MESSAGE_BYTES, MAX_VALUE_BYTES, MIB
from bidproof_testing.market import until

AWKWARD_IDS = ["a/b", "a%2Fb", "a/cancel", "/", "what? #1 +", "two\nlines", "日本語"]
AWKWARD_VALUE = {"big": [2**63, -(2**64) - 1, 10**40 + 1], "text": "a\0b\u2028", "flag": True}


@pytest.fixture
async def http(market):
    async with gateway(market) as http:
        yield http


async def submit(http, id, headers=None, **terms):
    task = {"id": id, "capability": "work", **terms}
    return await http.post("/api/tasks", json=task, headers=headers)


async def test_any_id_and_any_value_come_back_exactly_with_a_receipt(market, http):
    await market.add_agents(echo())
    tasks = [{"id": id, "capability": "work", "input": [id, AWKWARD_VALUE]} for id in AWKWARD_IDS]
    ok(await http.post("/api/batches", json={"tasks": tasks}))

    key = ok(await http.get("/api/checkpoint"))["key"]
    for id in AWKWARD_IDS:
        path = f"/api/tasks/{segment(id)}"
        done = ok(await http.get(path, params={"wait": 60}))
        assert (done["id"], done["output"]) == (id, [id, AWKWARD_VALUE])
        assert check_receipt((await http.get(f"{path}/receipt")).content, key).failures == []
    assert ok(await http.get(f"{path}/history"))["events"][-1]["status"] == "accepted"
    assert ok(await http.post(f"{path}/cancel")) == {"won": False, "status": "accepted"}

    results = await http.get("/api/results", params={"status": "accepted"})
    outputs = [json.loads(line)["output"] for line in results.content.splitlines()]
    assert outputs == [task["input"] for task in reversed(tasks)]


async def test_a_requester_pages_through_and_steers_only_its_own_tasks(market, http):
    ann = await headers_of(market, "ann")
    ok(await submit(http, "admin's"), 201)
    tasks = [{"id": f"t{n}", "capability": "work", "submission": "s/1"} for n in range(105)]
    ok(await http.post("/api/batches", json={"tasks": tasks}, headers=ann))
    assert ok(await submit(http, "t0", ann))["created"] is False
    assert refusal(await submit(http, "t0", ann, input=1)) == (409, "conflict")

    async def listed(**query):
        page = ok(await http.get("/api/tasks", params=query, headers=ann))
        return [task["id"] for task in page["tasks"]], page["next"]

    first, next = await listed(limit=60)
    second, end = await listed(limit=60, before=next)
    assert (first + second, end) == ([task["id"] for task in reversed(tasks)], None)
    assert len((await http.get("/api/results", headers=ann)).content.splitlines()) == 105
    assert await listed(search="t104") == (["t104"], None)

    assert ok(await http.post("/api/tasks/ann%2Ft1/cancel"))["won"]
    assert await listed(status="cancelled") == (["t1"], None)
    assert ok(await http.post("/api/tasks/t1/retry", headers=ann))["revision"] == 2
    assert ok(await http.get("/api/tasks/t1?wait=0.05", headers=ann))["status"] == "pending"
    limited = await http.patch("/api/submissions/s%2F1", json={"budget": 7}, headers=ann)
    assert ok(limited)["limits"]["budget"] == 7
    assert ok(await http.post("/api/submissions/s%2F1/pause", headers=ann))["paused"]

    assert refusal(await http.get("/api/tasks/admin%2Fadmin's", headers=ann)) == (404, "not_found")
    assert refusal(await http.get("/api/tasks?requester=admin", headers=ann)) == (403, "forbidden")


async def test_bad_requests_are_refused_in_the_shape_of_the_bus_and_add_nothing(market, http):
    def with_input(value):
        return b'{"capability":"work","input":%b}' % value

    async def unannounced():
        for _ in range(MAX_MESSAGE_BYTES // MIB + 1):
            yield b" " * MIB

    invalid = [b"", b"{", b"[]", b"\xff", b'{"capability":"work","priority":"2"}']
    invalid += map(with_input, [b"NaN", b"1e999", rb'"\ud800"', b"9" * 5000, b"[" * 100_000])
    for body in invalid:
        assert refusal(await http.post("/api/tasks", content=body)) == (400, "invalid"), body[:50]
    too_large = [b'"%b"' % (b"x" * MAX_VALUE_BYTES), b"[" * 70 + b"]" * 70]
    for body in [*map(with_input, too_large), b" " * (MAX_MESSAGE_BYTES + 1), unannounced()]:
        assert refusal(await http.post("/api/tasks", content=body)) == (413, "too_large")
    typo = await submit(http, "t", verify={"treshold": 1})
    assert typo.json()["error"]["message"] == "verify.treshold: unknown field"

    for path in [
        "tasks?stauts=failed",
        "tasks?limit=0",
        "tasks/%FF",
        "tasks/%00",
        "events?after=x",
    ]:
        assert refusal(await http.get(f"/api/{path}")) == (400, "invalid"), path
    assert refusal(await http.get("/api/nothing")) == (404, "not_found")
    assert refusal(await http.delete("/api/tasks")) == (405, "invalid")
    assert ok(await http.get("/api/tasks"))["tasks"] == []


async def test_files_travel_whole_and_are_only_ever_saved(market, http, monkeypatch):
    content = random.Random(1).randbytes(2 * MIB + 5)
    file = ok(await http.post("/api/files", content=content), 201)
    assert file == {"sha256": hashlib.sha256(content).hexdigest(), "size": len(content)}
    empty = ok(await http.post("/api/files"), 201)
    ok(await submit(http, "t", files={'"é".html': file, "empty": empty}), 201)

    for name in (file["sha256"], '"é".html'):
        saved = await http.get(f"/api/tasks/t/files/{segment(name)}")
        assert saved.content == content
        assert saved.headers["content-type"] == "application/octet-stream"
        assert saved.headers["content-disposition"].endswith("UTF-8''%22%C3%A9%22.html")
    assert (await http.get("/api/tasks/t/files/empty")).content == b""
    assert refusal(await http.get("/api/tasks/t/files/other")) == (404, "not_found")

    monkeypatch.setattr("bidproof_gateway.guard.MAX_FILE_BYTES", MAX_FILE_BYTES // 256)
    assert refusal(await http.post("/api/files", content=content)) == (413, "too_large")


async def test_events_resume_where_they_broke_off_and_end_with_their_token(market, http):
    ann = await headers_of(market, "ann")
    await submit(http, "first", ann)
    async with http.stream("GET", "/api/events", headers=ann) as stream:
        first = await anext(sent_events(stream))
    await submit(http, "another's")
    await submit(http, "missed", ann)

    resuming = {**ann, "Last-Event-ID": first["id"]}
    async with http.stream("GET", "/api/events?after=0", headers=resuming) as stream:
        events = sent_events(stream)
        assert (await anext(events))["data"]["task"] == "missed"
        await submit(http, "live", ann)
        assert (await anext(events))["data"]["task"] == "live"

        await market.client.tokens.revoke(ann["Authorization"].split()[1])
        (last,) = [event async for event in events]
        assert (last["event"], last["data"]["error"]["code"]) == ("error", "unauthorized")

    past = await http.get("/api/events?follow=false")
    tasks = [event["data"]["task"] async for event in sent_events(past)]
    assert tasks == ["first", "another's", "missed", "live"]


async def test_only_a_live_bearer_token_is_admitted(market, http):
    expiring = bearing(await market.client.tokens.issue(seconds=0.2))

    async def expired():
        return (await http.get("/api/tasks", headers=expiring)).status_code == 401

    await until(expired)
    login = await market.client.tokens.issue(once=True)
    for value in (f"Bearer {login}", "Bearer " + "x" * 5000, b"Bearer \xe9", "Basic YTpi"):
        refused = await http.get("/api/tasks", headers={"Authorization": value})
        assert refusal(refused) == (401, "unauthorized")
        assert refused.headers["www-authenticate"] == "Bearer"


async def test_an_outage_is_a_503_that_passes_and_a_bug_quotes_nothing(market, monkeypatch):
    async def buggy(self):
        raise KeyError("a payload")

    async with gateway(market, patience=0.3) as http:

        async def served():
            return (await submit(http, "t", verify=UNCHECKED)).is_success

        await market.kill_service("ledger")
        assert refusal(await submit(http, "t")) == (503, "unavailable")
        market.start_service("ledger")
        await until(served)

        monkeypatch.setattr(Client, "accounts", buggy)
        failed = await until(lambda: http.get("/api/accounts"))
        assert refusal(failed) == (500, "error")
        assert "payload" not in failed.text


async def test_a_campaign_and_its_evidence_belong_to_the_caller(market, http):
    author = await market.add_client("ann")
    ann = bearing(await author.tokens.issue())
    agent = await headers_of(market, "tuner", "agent")
    plan = {"id": "c", "lanes": [{"agent_id": "tuner", "lane_id": "one"}]}
    assert ok(await http.post("/api/campaigns", json=plan, headers=ann))["name"] == "ann/c"
    turn = {"id": "turn", "lane": "one", "round": 1}
    assert (await http.post("/api/campaigns/ann%2Fc/turns", json=turn, headers=agent)).is_success
    report = ok(await http.get("/api/campaigns/c/report", headers=ann))
    assert report == json.loads((await author.campaign("c").report()).to_json())

    observed = {"source_evidence_id": "e", "event_index": 1, "hypothesis": "h", "payload": 2**70}
    signed = author.campaign("c").evidence.sign(observed).model_dump()
    path = "/api/campaigns/c/evidence"
    append = {"observations": [signed]}
    prepared = ok(await http.post(f"{path}/preparations", json=append, headers=ann))
    ok(await http.post(f"{path}/preparations/{prepared['hash']}/commit", headers=ann))
    snapshot = ok(await http.get(path, headers=ann))
    assert (snapshot["hash"], snapshot["observations"]) == (prepared["after"]["hash"], [signed])
