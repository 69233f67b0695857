"""Files whose rows split, map and merge, and the proofs of what they join."""

import csv
import json
from datetime import UTC, datetime, timedelta

import httpx2 as httpx
import pytest
from support.browser import login_link
from support.gateway import gateway, ok

from bidproof import Agent, check_receipt
from bidproof.batch.read import read_batch
from bidproof.batch.reporter import Reporter

BY_FIELD = {"compare": {"by_field": True}}


@pytest.fixture
async def plans(batches):
    """Agents differ on the item `odd`, and fail on those in `batches.broken`."""
    batches.broken = set()

    def work(job):
        batches.calls.append((job.agent, job.input))
        if job.needs:
            return " ".join(job.needs[0].output)
        if job.input in batches.broken:
            raise ValueError("it broke")
        return job.agent if job.input == "odd" else job.input.upper()

    agent = Agent()
    agent.handler("split")(lambda job: {"words": job.input.split()})
    agent.handler("work")(work)
    await batches.market.add_agents(agent)
    batches.read = lambda rows, **options: read(batches, rows, options)
    return batches


def read(batches, text, options):
    file = batches.file.with_suffix(".csv")
    file.write_text(
        "id,capability,input,needs,for_each,max_rounds\n"
        f"split,split,{text},,,\nmap,work,,split,/words,1\nmerge,work,,map,,\n"
    )
    return read_batch(str(file), options, Reporter())


def items_worked_on(plans):
    return {input for _, input in plans.calls} - {None}


async def test_children_are_no_rows_and_an_edit_redoes_only_the_new_items(plans):
    ran = await plans.run("a b a")
    assert ran.column("output")[1:] == [["A", "B", "A"], "A B A"]
    assert "3 of 3 tasks accepted" in ran.said and "3 items under for_each" in ran.said
    assert sum(ran.column("cost")) == ran.submission.spent
    assert len(await plans.market.client.rows.ids_of(ran.submission.name)) == 3
    assert (await plans.run("a b a")).calls == {}

    edited = await plans.run("c a b")

    assert (edited.rows[2]["output"], items_worked_on(plans)) == ("C A B", {"c"})
    assert edited.submission.counts == {"accepted": 6}


async def test_a_childs_dispute_and_failure_are_named_and_mended_alone(plans, tmp_path):
    sheet = tmp_path / "review.csv"
    plans.broken = {"bad"}
    ran = await plans.run("fine odd bad", review_sheet=sheet)
    assert ran.column("status") == ["accepted", "blocked", "blocked"]
    assert "first disputed at line 3, item 1" in ran.said
    assert "first failed at line 3, item 2" in ran.said
    view = await plans.market.client.get("map")
    assert f"2 of 3 items: item 1, task {view.children[1].id!r}, is disp" in view.waiting
    assert ran.rows[1]["waiting"] == view.waiting
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert row["input"] == "odd"

    plans.broken = set()
    await plans.run("fine odd bad", review_sheet=sheet, retry_failed=True)
    assert items_worked_on(plans) == {"bad"}
    with sheet.open("w", newline="") as file:
        csv.writer(file).writerows([row, (row | {"your own answer": "EVEN"}).values()])
    ran = await plans.run("fine odd bad", review_sheet=sheet)

    assert (ran.rows[2]["output"], items_worked_on(plans)) == ("FINE EVEN BAD", set())
    assert ran.rows[1]["children_by_basis"] == {"consensus": 2, "decision": 1}
    log = plans.market.client.log
    checked = check_receipt(await log.receipt("map"), await log.key())
    assert checked.ok and "a person decided it" in checked.not_recomputed[0]


async def test_a_receipt_and_the_console_show_the_lineage(plans):
    market, client = plans.market, plans.market.client
    await client.submit("split", "a b", id="split")
    await client.submit("work", id="map", needs=["split"], for_each="/words", verify=BY_FIELD)
    async with gateway(market) as http:
        again = {"id": "again", "capability": "work", "needs": ["map"], "for_each": ""}
        assert (await http.post("/api/tasks", json=again)).is_success
        assert (await client.wait("again")).output == ["A", "B"]
        receipt = ok(await http.get("/api/tasks/map/receipt"))
        url = str(http.base_url).rstrip("/")
    key = await client.log.key()

    def checked(**changes):
        return check_receipt(json.dumps(receipt | changes), key)

    need, first, second = receipt["lineage"]
    assert (checked().failures, checked().not_recomputed) == ([], [])
    assert "which its own receipt shows" in str(
        check_receipt(await client.log.receipt("again"), key).not_recomputed
    )
    assert not checked(output=["B", "A"])
    assert not checked(lineage=[need, first | {"input": "b"}, second])
    assert not checked(lineage=[need, first, first])
    assert checked(lineage=[]).ok and len(checked(lineage=[]).not_recomputed) == 2
    assert b"lineage" not in (await client.log.receipt("split")).to_json()
    assert (await client.log.audit()).findings == []

    async with httpx.AsyncClient(base_url=url, follow_redirects=True) as web:
        await web.get(await login_link(market, url))
        page = (await web.get("/console/task", params={"id": "map"})).text
        assert f"?id={first['id']}" in page and "2 consensus" in page
        assert "?id=map" in (await web.get("/console/task", params={"id": first["id"]})).text

    await client.operations.prune(datetime.now(UTC) + timedelta(seconds=1))
    assert (await client.get("map")).pruned and (await client.log.audit()).ok
