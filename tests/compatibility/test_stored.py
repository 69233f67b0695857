"""What each version stored opens under today's code."""

import json
from typing import get_args

import pytest
from support.shortcuts import sql

from bidproof import check_receipt
from bidproof.protocol.tasks import FINAL, Status
from bidproof.runtime.config import SERVICES
from bidproof_testing import until
from compatibility import busy
from compatibility.losses import lost
from compatibility.sample import ATTACHMENT, counter, sample_market
from compatibility.versions import RECORDED

pytestmark = pytest.mark.parametrize("version", RECORDED, ids=lambda path: path.name)


def read(version, name):
    return (version / name).read_text(encoding="utf-8")


def test_a_receipt_checks_unless_it_was_changed(version):
    receipt, key = read(version, "receipt.json"), read(version, "verifier-key.txt").strip()

    assert check_receipt(receipt, key).failures == []
    assert not check_receipt(receipt.replace("to be or not", "to be or what"), key).ok


async def test_a_dump_restores_and_audits_and_its_open_work_is_finished(
    version, bidproof_postgres, tmp_path
):
    dump, checkpoint = read(version, "database.sql"), read(version, "checkpoint.txt")
    key = read(version, "verifier-key.txt").strip()
    async with sample_market(tmp_path / "market", bidproof_postgres, dump) as market:
        client = market.client
        assert (await client.log.audit(checkpoint, key)).findings == []
        for recorded in json.loads(read(version, "tasks.json")):
            now = (await client.get(recorded["id"])).model_dump(mode="json")
            if recorded["status"] == "running":  # its lease may have ended by now
                recorded = {field: recorded[field] for field in ("id", "capability", "input")}
            assert list(lost(recorded, now)) == []
        attached = (await client.get("accepted")).files["play.txt"]
        await client.download("accepted", attached, tmp_path / "play.txt")
        assert (tmp_path / "play.txt").read_text() == ATTACHMENT
        assert [turn.role_id for turn in (await client.campaign("tune").report()).turns] == [
            "counter"
        ]

        for name in ("new-1", "new-2", "new-3"):
            await market.add_agent(counter, name, pools=["later"])
        for id, words in {"pending": 4, "running": 4, "blocked": 12}.items():
            assert (await client.wait(id, timeout=60)).output == {"words": words}
        (decision,) = [decision async for decision in client.decisions.all()]
        await client.decisions.accept_leading({decision.id: 1})
        assert (await market.reaches("disputed", "accepted")).output == "yes"

        assert (await client.log.audit(checkpoint, key)).findings == []
        assert check_receipt(await client.log.receipt("accepted"), key).failures == []
        await assert_nothing_is_set_aside(market)


def test_receipts_of_every_basis_check(version):
    key = read(version, "verifier-key.txt").strip()
    receipts = read(version, "busy/receipts.jsonl").splitlines()

    assert [check_receipt(receipt, key).failures for receipt in receipts] == [[]] * len(receipts)
    bases = {json.loads(receipt)["basis"] for receipt in receipts}
    assert bases >= {"consensus", "majority", "decision", "unverified", None}


async def test_work_in_every_state_and_every_outbox_goes_on(version, bidproof_postgres, tmp_path):
    dump, checkpoint = read(version, "busy/database.sql"), read(version, "busy/checkpoint.txt")
    recorded = {task["id"]: task for task in json.loads(read(version, "busy/tasks.json"))}
    assert {task["status"] for task in recorded.values()} == set(get_args(Status))

    async with sample_market(tmp_path / "market", bidproof_postgres, dump) as market:
        client = market.client
        for name in ("new-1", "new-2", "new-3", "new-4"):
            await market.add_agent(busy.scripted(price=1), name, pools=["later", "three"])
        await client.submission("paused").resume()
        await client.submission("poor").limit(budget=None)
        await market.reaches("decision-on-its-way", "accepted")

        async def open_disputes():
            found = {d.task_id: d.id async for d in client.decisions.all(status="open")}
            return found.keys() == {"disputed", "dispute-on-its-way"} and found

        await client.decisions.accept_leading(
            dict.fromkeys((await until(open_disputes)).values(), 1)
        )

        for id, task in recorded.items():
            if task["status"] in FINAL:
                assert list(lost(task, (await client.get(id)).model_dump(mode="json"))) == []
            else:
                assert (await market.reaches(id, "accepted")).output == busy.RIGHT
        assert (await client.log.audit(checkpoint)).findings == []
        await assert_nothing_is_set_aside(market)


async def assert_nothing_is_set_aside(market):
    for service in SERVICES:
        assert await sql(market, f"SELECT reason FROM bidproof_{service}.set_aside") == []
