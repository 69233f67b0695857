"""Splits, maps and merges in the storm, and what must hold of a joined list afterwards."""

import json

from simulation.agents import LIST
from simulation.requester import CONFIDENT


def submit_pipeline(world, requester):
    random = world.random
    policies = [{"wait": 1}, {"method": "none"}, {"on_dispute": "fail", "wait": 1}, CONFIDENT]
    steps = [
        lambda id, _: {"id": id + LIST},
        lambda _, earlier: {"needs": earlier[-1:], "for_each": "/items"},
        lambda _, earlier: {"needs": earlier[-1:], **random.choice([{}, {"for_each": "/*"}])},
    ]

    def terms(id, earlier):
        own = {"verify": random.choice(policies), "max_rounds": random.randint(1, 3)}
        return own | steps.pop(0)(id, earlier)

    requester.submit(len(steps), terms)


def check_children(ledger, task):
    own = """SELECT * FROM children JOIN tasks ON number = child JOIN specs USING (number)
        WHERE parent = $1 ORDER BY place"""
    if task["status"] != "accepted" or task["flagged"]:
        return
    children = ledger.rows(own, task["number"])
    (need,) = ledger.rows(
        "SELECT * FROM needs JOIN tasks ON number = need WHERE dependant = $1", task["number"]
    )
    source = _output(ledger, need)
    items = source["items"] if isinstance(source, dict) else source
    assert [json.loads(child["input_json"]) for child in children] == items
    assert all(child["status"] == "accepted" for child in children)
    assert _output(ledger, task) == [_output(ledger, child) for child in children]


def _output(ledger, task):
    query = "SELECT body FROM answers WHERE task = $1 AND work = $2"
    return json.loads(ledger.rows(query, task["number"], task["work"])[0]["body"])["output"]
