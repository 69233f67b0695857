"""What each version stored opens under today's code."""

import json

import pytest
from support import sql

from bidproof import check_receipt
from bidproof.runtime.config import SERVICES
from compatibility.sample import ATTACHMENT, counter, sample_market
from compatibility.versions import RECORDED

pytestmark = pytest.mark.parametrize("version", RECORDED, ids=lambda path: path.name)


def read(version, name):
    return (version / name).read_text(encoding="utf-8")


def as_far_as(now, recorded):
    """Today's value without the fields that were added since."""
    if isinstance(now, dict) and isinstance(recorded, dict):
        return {key: as_far_as(now[key], recorded[key]) for key in now.keys() & recorded.keys()}
    if isinstance(now, list) and isinstance(recorded, list) and len(now) == len(recorded):
        return list(map(as_far_as, now, recorded))
    return now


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
            assert as_far_as(now, recorded) == recorded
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
        for service in SERVICES:
            assert await sql(market, f"SELECT reason FROM bidproof_{service}.set_aside") == []
