"""The console's pages of tasks, agents, campaigns and the log say what the commands say."""

import html
import re
import threading
from pathlib import Path

import httpx2 as httpx
import pytest
from integration.gateway.test_console import signed_in
from support.shortcuts import UNCHECKED, Gate, agent_of, echo, run, run_all, sql

from bidproof import Invalid, NotFound
from bidproof_testing.market import until
from bidproof_verifier.trust import Trust


def text_of(page):
    assert page.status_code == 200, page.text
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", page.text)).split())


def is_green(page):
    return bool(re.search(r'class="[^"]*\bgood\b', page.text))


def link(page, words):
    return html.unescape(re.search(rf'href="([^"]+)"[^>]*>{words}', page.text)[1])


def card_of(page, agent):
    return next(card for card in page.text.split("<section") if f"<h2>{agent}</h2>" in card)


async def ids(client, **filters):
    return [task.id async for task in client.tasks(**filters)]


async def catch_a_turncoat(market):
    """It earns trust and lies about `lie`, on which `built` rests. A known answer gives it away."""
    turned, client = threading.Event(), market.client
    turncoat = agent_of(lambda job: "a lie" if turned.is_set() else job.input, price=2)
    await market.add_agent(turncoat, "turncoat")
    await market.add_agents(echo(price=5), 3)
    await market.add_agent(agent_of(lambda job: job.needs[0].output, capability="copy"), "copier")
    terms = {"capability": "work", "agent": "turncoat", "verify": {"confidence": 0.9}}
    await run_all(client, [{**terms, "input": n, "expected": n} for n in range(20)])
    turned.set()
    assert (await run(market, "true", id="lie", **terms)).output == "a lie"
    await run(market, capability="copy", id="built", needs=["lie"], verify={"method": "none"})
    await run(market, "x", id="trap", expected="x", **terms)

    async def all_is_told():
        is_flagged = (await client.get("built")).flagged
        return is_flagged and not [task async for task in client.tasks() if task.auditing]

    await until(all_is_told)


async def test_a_withdrawn_lie_shows_on_its_task_on_what_rests_on_it_and_on_its_agent(
    market, shell, monkeypatch
):
    monkeypatch.setattr(Trust, "wants_audit", lambda *_: False)
    await catch_a_turncoat(market)
    await market.add_agent(echo(), "newcomer")
    await market.enroll("gone", capabilities={"work": 1.0})
    await shell.runs("revoke", "gone")
    async with signed_in(market, await market.start_gateway()) as web:
        lie, built = [await web.get(f"/console/task?id={id}") for id in ("lie", "built")]
        replaced = re.search(
            r"corrected: .* the result of turncoat .*", await shell.says("status", "lie")
        )
        assert replaced[0] in text_of(lie)
        standing = "accepted (unverified, flagged)"
        assert standing in await shell.says("status", "built")
        assert standing in text_of(built) and "standing good" not in built.text
        assert standing in text_of(await web.get("/console/tasks"))

        agents = await web.get("/console/agents")
        assert "doubted" in card_of(agents, "turncoat") and ">caught<" in card_of(
            agents, "turncoat"
        )
        assert "doubted" in card_of(agents, "gone") and ">revoked<" in card_of(agents, "gone")
        assert "had rejected" in card_of(agents, "gone")
        assert "%" not in card_of(agents, "newcomer")
        corrected = await web.get(link(agents, "had corrected"))
        assert re.findall(r"data-row href=\"[^\"]*id=(\w+)", corrected.text) == ["lie"]

    records = {
        agent["principal"]["name"]: agent["capabilities"].get("work")
        for agent in await shell.values("agents")
    }
    counts = {"did": 22, "checked": 0, "accepted": 20, "rejected": 1, "corrected": 1, "caught": 1}
    assert records["turncoat"]["tasks"] == counts
    assert records["turncoat"]["accepted"] == 20
    assert sum(records[f"agent-{n}"]["tasks"]["checked"] for n in (2, 3)) > 0
    assert re.search(r"turncoat .* caught", await shell.says("agents"))
    listed = await shell.values("tasks", "--agent", "turncoat", "--involvement", "rejected")
    assert [task["id"] for task in listed] == ["trap"]


async def test_an_agents_tasks_are_only_the_viewers_own_and_only_while_they_are_settled(market):
    gate, rita, admin = Gate(), await market.add_client("rita"), market.client
    await market.add_agent(echo(price=1), "doer")
    await market.add_agent(agent_of(gate, price=2), "checker")
    terms = {"capability": "work", "agent": "doer", "verify": {"min_verifiers": 1}}
    await admin.submit(id="other", **terms)
    await rita.submit_many([{"id": f"t{n}", **terms} for n in range(3)])
    await gate.holds(4)

    async def counts(client, name):
        agents = {a.principal.name: a for a in await client.agents(with_tasks=True)}
        tasks = agents[name].capabilities["work"].tasks
        return tasks.did, tasks.checked

    assert await ids(admin, agent="doer") == await ids(admin, agent="checker") == []
    await rita.cancel("t0")
    assert (await ids(rita, agent="doer"), await counts(rita, "doer")) == (["t0"], (1, 0))
    await rita.retry("t0")
    assert (await ids(rita, agent="doer"), await counts(rita, "doer")) == ([], (0, 0))

    gate.open()
    for name in ("other", "rita/t0", "rita/t1", "rita/t2"):
        await admin.wait(name)
    assert await ids(rita, agent="checker", involvement="checked") == ["t2", "t1", "t0"]
    assert await ids(rita, agent="checker", involvement="did") == []
    assert (await counts(rita, "checker"), await counts(admin, "checker")) == ((0, 3), (0, 4))
    first = await admin.task_page(agent="doer", limit=3)
    rest = await admin.task_page(agent="doer", limit=3, before=first.next)
    assert [task.id for task in first.tasks + rest.tasks] == ["t2", "t1", "t0", "other"]
    assert await ids(admin, agent="doer", search="rita/t1") == ["t1"]
    assert await ids(rita, search="admin/other") == []
    with pytest.raises(NotFound, match="no agent named 'dore'"):
        await ids(rita, agent="dore")
    with pytest.raises(Invalid, match="name the agent"):
        await ids(rita, involvement="did")

    token = {"Authorization": f"Bearer {await admin.tokens.issue('rita')}"}
    async with httpx.AsyncClient(base_url=await market.start_gateway(), headers=token) as api:
        page = await api.get("/api/tasks?agent=doer&involvement=did")
    assert [task["id"] for task in page.json()["tasks"]] == ["t2", "t1", "t0"]


async def test_a_tasks_page_leads_to_all_of_it_and_opens_after_a_prune(market, shell, monkeypatch):
    client, long = market.client, "x" * 25_000 + "the end"
    await market.add_agents(echo())
    await run(market, long, id="checked")
    await run(market, {"text": long}, id="unchecked", agent="agent-1", verify=UNCHECKED)
    await run(market, ["a"], id="list", agent="agent-1", verify=UNCHECKED)
    await run(market, id="each", needs=["list"], for_each="", verify=UNCHECKED)
    await client.submit("idle", id="hub")
    await client.submit_many([{"capability": "idle", "needs": ["hub"]}] * 130)
    await shell.saves("receipt.json", "receipt", "unchecked")
    key = await client.log.key()
    async with signed_in(market, await market.start_gateway()) as web:
        checked = await web.get("/console/task?id=checked")
        assert "Receipt verified" in text_of(checked) and is_green(checked)
        unchecked = await web.get("/console/task?id=unchecked")
        assert "Receipt verified" not in text_of(unchecked) and not is_green(unchecked)
        for line in (await shell.says("check", "receipt.json", "--key", key)).splitlines():
            assert line.strip() in text_of(unchecked)
        for page in (checked, unchecked):
            assert "the end" not in page.text
            assert text_of(await web.get(link(page, r"Show 5,0\d\d more"))).count("the end") == 2

        hub = await web.get("/console/task?id=hub")
        assert (await web.get(link(hub, "and 118 more"))).text.count("data-row") == 50
        assert len(await shell.values("tasks", "--needs", "hub")) == 130

        await client.cancel("hub")
        await shell.runs("prune", "--older-than", "0", "--yes")
        for id in ("checked", "unchecked", "each", "hub"):
            page = await web.get("/console/task", params={"id": id})
            assert "have been erased" in text_of(page) and not is_green(page)
            assert "null" not in text_of(page) and "Retry" not in text_of(page)

        monkeypatch.setattr("bidproof_gateway.console.pages.tasks._neighbours", None)
        broken = await web.get("/console/task?id=hub")
        assert broken.status_code == 500 and "Back to the console" in broken.text


async def test_a_campaign_shows_its_reports_doubts_and_anyone_can_check_a_checkpoint(market, shell):
    rita = {"BIDPROOF_CREDS": str(await market.enroll("rita", "requester"))}
    note = await shell.saves("checkpoint.txt", "checkpoint", **rita)
    await market.add_agent(echo())
    campaign = market.client.campaign("tune")
    await campaign.create(
        lanes=[{"agent_id": "agent-1", "lane_id": "a"}],
        baseline_metric=12350,
        required_full_participation_round_count=1,
    )
    turn = {"id": "tune", "lane": "a", "round": 1}
    await run(market, {"holdout_metric": 0.99996}, campaign=turn, verify=UNCHECKED)
    await sql(market, "UPDATE bidproof_ledger.tasks SET flagged = true")
    payload = {"protected_scope_clean": False, "result_status": "refuted"}
    seen = {"source_evidence_id": "e", "event_index": 0, "hypothesis": "h", "payload": payload}
    await campaign.evidence.commit(await campaign.evidence.prepare([seen]))
    said, url = await shell.says("campaign", "report", "tune"), await market.start_gateway()
    async with signed_in(market, url) as web:
        page = await web.get("/console/campaign?id=tune")
    assert (await campaign.report()).verified and "badge good" not in page.text
    for words in (
        "refuted",
        "1 turn is flagged",
        "not clean",
        "not beat the baseline",
        "is unverified",
        "0.99996",
        "12,350",
    ):
        assert words in said and words in text_of(page)
    assert "e+04" not in page.text

    async with signed_in(market, url, "rita") as web:
        page = await web.get("/console/log")
    assert "bidproof audit" not in page.text
    command = re.search(r"<pre>bidproof (.*)</pre>", page.text)[1].split()
    assert (await shell.says(*command, **rita)).startswith("OK")
    origin, size, *rest = note.split("\n")
    Path("checkpoint.txt").write_text("\n".join([origin, f"{size}1", *rest]))
    assert (await shell.says(*command, status=1, **rita)).startswith("FAILED")
