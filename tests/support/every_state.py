"""Fills a market with tasks, batches and decisions in every state that a page must show."""

from datetime import UTC, datetime

from bidproof import Agent, Review
from bidproof.batch.certify.certifier import Certifier
from bidproof.certificates.records import Goal
from bidproof.certificates.requests import RowVerdict
from bidproof.protocol.batch_rows import Layout
from bidproof_testing.market import until
from support.batches import Batches
from support.shortcuts import UNCHECKED

BY_FIELD = {"compare": {"by_field": True}}
# These are each alone in a batch of their name, and the others share one.
ALONE = ("failed", "flagged", "corrected", "stopped")
# By id, its terms.
TASKS = {
    "plain": {},
    "unverified": {"verify": UNCHECKED},
    "failed": {"input": "fail", "max_rounds": 1},
    "disputed": {"input": "split"},
    "overruled": {"input": "split"},
    "contested": {"input": "split", "verify": BY_FIELD},
    "rejected": {"verify": {"method": "review"}, "max_rounds": 1},
    "corrected": {},
    "flagged": {"needs": ["corrected"]},
    "joined": {"needs": ["plain"], "for_each": "/lines"},
    "turn": {"agent": "a", "campaign": {"id": "tune", "lane": "build", "round": 1}},
}
WAITING = {
    "held": {"approval": "May it be sent?"},
    "refused": {"approval": "May it be sent?"},
    "approved": {"approval": "May it be sent?"},
    "blocked": {"needs": ["disputed"]},
    "stopped": {},
    "pending": {"pool": "nobody"},
    "cancelled": {"pool": "nobody"},
}


def read(job):
    if job.input == "fail":
        raise ValueError("the page is blank")
    return {
        "vendor": "Acme",
        "total": ord(job.agent) if job.input == "split" else 1,
        "lines": [1, 2],
    }


async def fill(market, client, folder):
    """`client` is a requester's, who then owns all of it."""
    admin = market.client
    for name in "abc":
        agent = Agent(slots=20)
        agent.handler("work")(read)
        agent.reviewer("work")(lambda job: Review(approved=False, evidence="the total is off"))
        await market.add_agent(agent, name)

    async def submit(tasks):
        for id, terms in tasks.items():
            batch = id if id in ALONE else "mixed"
            await client.submit("work", id=id, submission=batch, **terms)

    async def decision_on(id):
        found = await until(lambda: anext(admin.decisions.all(task_id=f"{client.name}/{id}"), None))
        return found.id

    await submit({"pruned": {}})
    await client.wait("pruned")
    await admin.operations.prune(datetime.now(UTC))
    lanes = [{"agent_id": "a", "lane_id": "build", "role_id": "builder"}]
    await client.campaign("tune").create(lanes=lanes, baseline_metric=0.5)
    await client.submission("stopped").limit(budget=0)
    await submit(TASKS | WAITING)
    await client.cancel("cancelled")
    for id in TASKS:
        await client.wait(id)

    first = {"expected_revision": 1}
    await admin.decisions.respond_and_accept(
        await decision_on("overruled"), option_id="fail", **first
    )
    for id, option in (("refused", "refuse"), ("approved", "approve")):
        await admin.decisions.respond(decision := await decision_on(id), option_id=option, **first)
        await admin.decisions.review(decision, verdict="accept", reason="As agreed", **first)
    await admin.decisions.create(id="plan", title="Plan", question="Shall we go on?")

    certifier = Certifier(client, "corrected")
    await certifier.aim(Goal(sample=1))
    await certifier.review([RowVerdict(id="corrected", output={"vendor": "Other"})])

    await client.submit("work", id="half", submission="half")
    await client.rows.list("half", ["half", "never-sent"], Layout())
    rows, goal = ["one", "two"], {"accuracy": 0.5, "reference": "c", "verify": UNCHECKED}
    await Batches(market, folder).run(rows, client, submission="certified", **goal)

    async def is_at_rest():
        views = {
            id: await client.get(id)
            for id in ("flagged", "refused", "approved", "overruled", "half")
        }
        ended = all(view.status in ("accepted", "failed", "cancelled") for view in views.values())
        return ended and views["flagged"].flagged

    await until(is_at_rest)
    for id in ("disputed", "contested", "rejected", "held"):
        await decision_on(id)
