"""Records this version's fixtures: `make fixtures`."""

import asyncio
import json
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from bidproof.common import logs
from bidproof.protocol.tasks import FINAL
from bidproof_local.postgres import Postgres
from bidproof_local.programs import find_postgres
from bidproof_testing import crashing, lying, slow, until
from compatibility import busy, surface
from compatibility.interfaces import whole_surface
from compatibility.sample import ATTACHMENT, counter, sample_market
from compatibility.versions import CURRENT, RELEASED, ROOT, VERSION

# Comments, psql's own commands, and settings that an older Postgres may not know.
_UNPORTABLE = re.compile(r"^(--( .*)?|\\(un)?restrict .*|SET \w+_timeout = 0;)\n+", re.MULTILINE)


async def fill(market, attachment):
    """Leave tasks at each stage that keeps its state, however much later it is restored."""
    client = market.client

    async def submit(id, capability="word_count", **terms):
        await client.submit(capability, {"text": "to be or not"}, id=id, **terms)
        return id

    liar = await market.add_agent(lying("word_count", {"words": 0}), "liar")
    agents = [*await market.add_agents(counter)]
    await client.wait(await submit("accepted", files={"play.txt": attachment}, submission="batch"))
    await liar.stop()

    campaign = client.campaign("tune")
    await campaign.create(lanes=[{"agent_id": "agent-2", "lane_id": "count", "role_id": "counter"}])
    turn = {"id": "tune", "lane": "count", "round": 1}
    await client.wait(await submit("turn", agent="agent-2", campaign=turn))

    agents.append(await market.add_agent(crashing("crash"), "crasher"))
    await client.wait(await submit("failed", "crash", max_rounds=1))
    for name, output in {"a": "yes", "b": "yes", "c": "no"}.items():
        agents.append(await market.add_agent(lying("guess", output), f"guess-{name}"))
    await client.wait(await submit("disputed", "guess"))
    await until(lambda: anext(client.decisions.all(), None))
    for agent in agents:
        await agent.stop()

    await market.add_agent(slow(counter, 3600), "slow", slots=1)
    await market.reaches(await submit("running"), "running")
    await submit("blocked", needs=["running", "accepted"])
    await submit("pending", pool="later")
    await client.cancel(await submit("cancelled", "nobody"))


async def stored(folder):
    postgres, attachment = Postgres(folder / "postgres", fsync=False), folder / "play.txt"
    attachment.write_text(ATTACHMENT)
    await postgres.start()
    try:
        async with sample_market(folder / "market", postgres, lease_seconds=600) as market:
            await asyncio.wait_for(fill(market, attachment), 120)
            files = await snapshot(market)
            receipt = await market.client.log.receipt("accepted")
            files["receipt.json"] = receipt.model_dump_json(indent=1, by_alias=True) + "\n"
            files["verifier-key.txt"] = await market.client.log.key() + "\n"
        async with sample_market(folder / "busy", postgres, lease_seconds=600) as market:
            await asyncio.wait_for(busy.fill(market), 120)
            files |= {f"busy/{name}": text for name, text in (await snapshot(market)).items()}
            files["busy/receipts.jsonl"] = await receipts(market.client)
        return files
    finally:
        await postgres.stop()


async def snapshot(market):
    client = market.client
    tasks = [await client.get(task.id) async for task in client.tasks()]
    views = [task.model_dump(mode="json", exclude={"waiting"}) for task in tasks]
    return {
        "tasks.json": json.dumps(views, indent=1) + "\n",
        "checkpoint.txt": await client.log.checkpoint(),
        "database.sql": await asyncio.to_thread(dump, market.database_url),
    }


async def receipts(client):
    final = [task.id async for task in client.tasks() if task.status in FINAL and not task.pruned]
    made = [await client.log.receipt(id) for id in final]
    return "".join(f"{receipt.model_dump_json(by_alias=True)}\n" for receipt in made)


def dump(url):
    options = ["--no-owner", "--no-privileges", "--rows-per-insert=1000"]
    said = subprocess.check_output([find_postgres() / "pg_dump", *options, url], encoding="utf-8")
    return _UNPORTABLE.sub("", said)


def main():
    if VERSION in RELEASED:
        sys.exit(
            f"{VERSION} is released, so its fixtures stay. Raise the version in pyproject.toml"
        )
    logs.configure("warning")
    with TemporaryDirectory() as folder:
        files = {
            "surface.txt": surface.render(whole_surface()),
            **asyncio.run(stored(Path(folder))),
        }
    for name, text in files.items():
        (CURRENT / name).parent.mkdir(parents=True, exist_ok=True)
        (CURRENT / name).write_text(text, encoding="utf-8")
    print(f"Recorded {CURRENT.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
