"""Approvals, and what was decided, as the API, the console and the command line show them."""

import html
import json
import re

import httpx2 as httpx
import pytest
from support.batches import Batches
from support.browser import login_link
from support.shortcuts import UNCHECKED, echo, saying, sql

from bidproof import Forbidden, Invalid, NotFound, check_receipt
from bidproof.batch.engine import Engine
from bidproof.batch.reporter import Reporter
from bidproof.decisions.wording import HOLDS_NO_TASK
from bidproof.proofs.checkpoints import VerifierKey
from bidproof.proofs.entries import TaskEntry
from bidproof.proofs.task_check import examine
from bidproof_testing.market import until

FIRST = {"expected_revision": 1}


async def open_decision(client, task):
    async def found():
        return (await client.decisions.page(task_id=task, attention=True)).decisions

    return (await until(found))[0].id


async def decide(client, task, option):
    id = await open_decision(client, task)
    await client.decisions.respond(id, option_id=option, **FIRST)
    await client.decisions.review(id, verdict="accept", reason="So", **FIRST)

    async def is_carried_out():
        return not (await client.get(task)).awaits_approval

    await until(is_carried_out)
    return id


async def test_a_receipt_names_who_approved_and_fails_without_that(market, shell, tmp_path):
    await market.add_agent(echo())
    rita, judge = await market.add_client("rita"), await market.add_client("judge", "arbiter")
    for id in ("draft", "private"):
        await rita.submit("work", ["a", "b"], id=id, verify=UNCHECKED)
    terms = {"needs": ["draft"], "for_each": "/*", "verify": UNCHECKED}
    await rita.submit("work", id="send", approval="Send these?", **terms)
    id = await open_decision(judge, "rita/send")

    assert f"it needs approval, in {id}: Send these?" in await shell.says("status", "rita/send")
    assert (await judge.get("rita/draft")).output == ["a", "b"]
    with pytest.raises(NotFound):
        await judge.get("rita/private")
    with pytest.raises(Forbidden):
        await rita.decisions.respond(id, option_id="approve", **FIRST)
    await judge.decisions.respond(id, option_id="approve", **FIRST)
    assert "is decided: approved" in await shell.says(
        "decision", "review", id, "accept", "--reason=."
    )
    await rita.wait("send")

    receipt, key = await rita.log.receipt("send"), await rita.log.key()
    (file := tmp_path / "receipt.json").write_bytes(receipt.to_json())
    assert "approved by judge, reviewed by admin" in await shell.says(
        "check", str(file), "--key", key
    )
    fields = json.loads(receipt.to_json())
    for approval in (None, fields["approval"] | {"by": "boss"}):
        assert not check_receipt(json.dumps(fields | {"approval": approval}), key)
    # As a ledger that had let it run would have logged it.
    lacking = {"approval": None}
    entry = TaskEntry.from_json(receipt.entry).model_copy(update=lacking)
    failures, _ = examine(receipt.model_copy(update=lacking), entry, VerifierKey.parse(key))
    assert failures == ["the task needs approval, and was done without it"]
    assert b"approval" not in (await rita.log.receipt("draft")).to_json()
    await shell.says("audit")

    await shell.says("prune", "--older-than", "0", "--yes")

    async def is_erased():
        return (await judge.decisions.get(id)).question == "pruned"

    await until(is_erased)
    assert (await judge.decisions.get(id)).outcome.text == "approved"


async def test_every_list_heading_and_history_says_what_was_decided(market, shell):
    client, url = market.client, await market.start_gateway()
    for output in ("right", "wrong"):
        await market.add_agent(saying(output))
    token = {"authorization": f"Bearer {await client.tokens.issue()}"}
    async with httpx.AsyncClient(base_url=url, headers=token) as api:
        held = {"id": "held", "capability": "work", "approval": "Send it?"}
        (await api.post("/api/tasks", json=held)).raise_for_status()
    (reason,) = (await client.progress()).waiting
    assert reason.text == "some tasks wait for a person to approve them"
    expected = {await decide(client, "held", "refuse"): ("refused", "bad")}
    for task, response, *shown in (
        ("a", {"option_id": "retry"}, "asked for a retry", "accent"),
        ("b", {"option_id": "fail"}, "rejected every answer", "bad"),
        ("c", {"output": "mine"}, 'typed the output "mine"', "good"),
        ("d", {"option_id": "result-2"}, 'chose result-2 "wrong"', "good"),
    ):
        await client.submit("work", id=task, agent="agent-1", verify={"min_verifiers": 1})
        id = await open_decision(client, task)
        await client.decisions.respond_and_accept(id, **response, **FIRST)
        expected[id] = shown
    options = [{"id": "no", "label": "Do not ship"}]
    await client.decisions.create(
        id="plan", title="x", question="Ship?", options=options, task_id="d"
    )
    await client.decisions.respond_and_accept("plan", option_id="no", **FIRST)
    expected["plan"] = ('chose "Do not ship"', "accent")
    stored_by_0_1_0 = "(summary::jsonb - 'outcome' - 'holds_task')::json"
    await sql(
        market,
        f"UPDATE bidproof_decisions.decisions SET summary = {stored_by_0_1_0} WHERE task = 'b'",
    )

    listed = await shell.says("decision", "list")
    async with httpx.AsyncClient(base_url=url, follow_redirects=True, timeout=30) as web:
        await web.get(await login_link(market, url))
        inbox = html.unescape((await web.get("/console/decisions?view=all")).text)
        summaries = {each.id: each async for each in client.decisions.all()}
        for id, (words, tone) in expected.items():
            page = html.unescape((await web.get("/console/decision", params={"id": id})).text)
            said = await shell.says("decision", "show", id)
            assert summaries[id].outcome.text == words
            assert re.search(rf"{id} +decided: {words}", listed) and f"decided: {words}" in said
            assert f"accepted the response: {words}" in await shell.says("decision", "history", id)
            assert f"accepted the response: {words}" in page
            for each in (inbox, page):
                assert f'{tone}">{words}<' in each and ">accepted<" not in each
            holds_none = id == "plan"
            assert (HOLDS_NO_TASK in page, HOLDS_NO_TASK in said) == (holds_none, holds_none)
            assert summaries[id].holds_task != holds_none


async def test_a_batch_says_what_waits_and_no_edit_gets_round_a_refusal(
    market, tmp_path, monkeypatch
):
    for module in ("watch", "collect"):
        monkeypatch.setattr(f"bidproof.batch.{module}.POLL_SECONDS", 0.1)
    client, batches = market.client, Batches(market, tmp_path)
    await batches.hire("ann")
    options = {"verify": UNCHECKED, "id_column": "id"}
    rows = [{"id": "yes"}, {"id": "no"}]
    with pytest.raises(Invalid, match="accuracy cannot go with approval"):
        batches.read(rows, approval="Send?", accuracy=0.9)

    async def review(what):
        assert what == "approve or refuse 2 tasks"
        await decide(client, "yes", "approve")
        await decide(client, "no", "refuse")

    with batches.read(rows, approval="Send?", **options) as batch:
        engine = Engine(client, batch, Reporter())
        await engine.prepare()
        ending = await engine.finish([], review=review)
    assert ending.tally.statuses == {"accepted": 1, "cancelled": 1}

    ran = await batches.run(rows, retry_failed=True, **options)
    assert (ran.column("status"), ran.calls) == (["accepted", "cancelled"], {})

    ran = await batches.run([rows[0], {"id": "no", "edited": 1}], **options)
    assert (ran.column("status"), ran.calls) == (["accepted", "blocked"], {})
    assert "Waiting for a person to approve 1 task" in ran.said and "Send?" in ran.said
