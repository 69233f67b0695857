"""A market that is stopped with work in every state, and a message in every outbox.

Each task has a capability of its own, so that no reputation carries over and the cheapest agent,
`a`, always runs it first. Its input is a script for the agents.
"""

import asyncio
from collections import defaultdict
from datetime import UTC, datetime

from support.shortcuts import sql

from bidproof import Agent
from bidproof.runtime.config import SERVICES
from bidproof_testing import until

RIGHT = "right"
AGENTS = "abcd"
TWO_TO_ONE = {"input": {"liars": "c"}, "pool": "three"}
# By id, its terms. `holds` makes the agents `held` wait at a gate, from the round `from_round`.
SETTLED = {
    "second-round": {"input": {"liars": "a"}},
    "majority": {**TWO_TO_ONE, "verify": {"on_tie": "majority"}},
    "majority-in-round-2": {
        **TWO_TO_ONE,
        "input": {"liars": "a"},
        "verify": {"on_tie": "majority"},
    },
    "reviewed": {"input": {"liars": "a"}, "verify": {"method": "review"}},
    "both": {"input": {"liars": "a"}, "verify": {"method": "both"}},
    "confident": {"verify": {"confidence": 0.9}, "expected": RIGHT},
    "unverified": {"verify": {"method": "none"}},
    "failed": {"input": {"fails": True}, "max_rounds": 1},
    "chosen": TWO_TO_ONE,
    "typed": TWO_TO_ONE,
    "disputed": TWO_TO_ONE,
    "decision-on-its-way": TWO_TO_ONE,
    "withdrawal-on-its-way": TWO_TO_ONE,
}
RUNNING = {
    "running": {"input": {"holds": "for good", "held": "a"}},
    "running-again": {
        "input": {"liars": "a", "holds": "for good", "held": AGENTS, "from_round": 2}
    },
    "check-on-its-way": {"input": {"holds": "until the verifier stops", "held": "a"}},
    "result-on-its-way": {"input": {"holds": "until the ledger stops", "held": "a"}},
}
VERIFYING = {
    "verifying": {"input": {"holds": "for good", "held": "c"}, "pool": "three"},
    "reviewing": {"input": {"holds": "for good", "held": "bcd"}, "verify": {"method": "review"}},
    "weighing": {"input": {"holds": "for good", "held": "bcd"}, "verify": {"confidence": 0.9}},
    "outcome-on-its-way": {"input": {"holds": "until the ledger stops", "held": "bcd"}},
    "dispute-on-its-way": {
        "input": {"liars": "c", "holds": "until decisions stop", "held": "c"},
        "pool": "three",
    },
}
WAITING = {
    "blocked": {"needs": ["running", "second-round"], "deadline": "9000-01-01T00:00:00Z"},
    "pending": {"pool": "later"},
    "paused": {"submission": "paused"},
    "over-budget": {"submission": "poor"},
    "cancelled": {"pool": "later"},
    "cancel-on-its-way": {"pool": "later"},
}
TASKS = {"pruned": {}, **SETTLED, **RUNNING, **VERIFYING, **WAITING, "order-on-its-way": {}}


def scripted(price, gates=None):
    """Without `gates` it ignores the scripts, and so finishes whatever was left."""
    agent = Agent(slots=50)

    async def answer(job):
        script = job.input if gates is not None else {}
        if job.agent in script.get("held", "") and job.round >= script.get("from_round", 1):
            await gates[script["holds"]].wait()
        if script.get("fails"):
            raise ValueError("it is scripted to")
        return "wrong" if job.agent in script.get("liars", "") else RIGHT

    async def review(job):
        return await answer(job) == job.result

    for capability in TASKS:
        agent.handler(capability, price=price)(answer)
        agent.reviewer(capability, price=price)(review)
    return agent


async def fill(market):
    """Leave only the ledger running."""
    client, gates = market.client, defaultdict(asyncio.Event)

    async def submit(*ids):
        for id in ids:
            await client.submit(id, **{"id": id, "input": {}, **TASKS[id]})

    async def dispute_of(id):
        return (await until(lambda: anext(client.decisions.all(task_id=id), None))).id

    async def waits_in_outbox(service, kind):
        found = f"SELECT 1 FROM bidproof_{service}.outbox WHERE position($1 IN body) > 0"
        await until(lambda: sql(market, found, f"{kind} {{".encode()))

    for price, name in enumerate(AGENTS, 1):
        await market.add_agent(scripted(price, gates), name, pools=["three"] * (name != "d"))
    await submit("pruned")
    await client.wait("pruned")
    await client.operations.prune(datetime.now(UTC))
    await submit(*SETTLED)
    for id in SETTLED:
        await client.wait(id)
    await client.decisions.accept_leading({await dispute_of("chosen"): 1})
    await client.decisions.respond_and_accept(
        await dispute_of("typed"), output=RIGHT, expected_revision=1
    )
    await client.submission("poor").limit(budget=1)
    await client.submission("paused").limit(max_runs=100)
    await client.submission("paused").pause()
    await submit(*RUNNING, *VERIFYING, *WAITING)
    await client.cancel("cancelled")
    for status, ids in {"running": RUNNING, "verifying": VERIFYING}.items():
        for id in ids:
            await market.reaches(id, status)

    async def is_in_round_2():
        task = await client.get("running-again")
        return (task.status, task.round) == ("running", 2)

    await until(is_in_round_2)
    undecided = await dispute_of("decision-on-its-way")

    await market.kill_service("decisions")
    gates["until decisions stop"].set()
    await waits_in_outbox("ledger", "Disputed")
    await client.cancel("withdrawal-on-its-way")
    await market.kill_service("verifier")
    gates["until the verifier stops"].set()
    await waits_in_outbox("ledger", "Check")

    await market.kill_service("ledger")
    market.start_service("verifier")
    market.start_service("decisions")
    gates["until the ledger stops"].set()
    await client.decisions.respond_and_accept(undecided, option_id="result-1", expected_revision=1)
    await waits_in_outbox("auctioneer", "Delivered")
    await waits_in_outbox("verifier", "Outcome")
    for service in set(SERVICES) - {"ledger"}:
        await market.kill_service(service)

    market.start_service("ledger")
    await submit("order-on-its-way")
    await client.cancel("cancel-on-its-way")
    await market.enroll("newcomer", "requester")
    await client.tokens.issue()
