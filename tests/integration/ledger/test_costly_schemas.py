"""A schema that cannot be applied fails its own task, and no other."""

import json

import pytest
from support.shortcuts import UNCHECKED, echo, raw_agent, run, sql

from bidproof import Invalid


async def test_a_stored_task_whose_schema_is_now_refused_loads_and_fails_alone(market):
    await market.client.submit("work", 1, id="old", max_rounds=1, verify=UNCHECKED)
    await market.client.cancel("old")
    await market.kill_service("ledger")
    ((text,),) = await sql(market, "SELECT terms_json FROM bidproof_ledger.specs")
    terms = json.loads(text) | {"output_schema": {"allOf": [{"$ref": "#"}]}}
    await sql(market, "UPDATE bidproof_ledger.specs SET terms_json = $1", json.dumps(terms))
    market.start_service("ledger")
    await market.add_agent(echo())

    await market.client.retry("old")

    failed = await market.client.wait("old", timeout=30)
    assert (failed.status, failed.error.failure_class) == ("failed", "invalid_output")
    assert "in a circle" in failed.error.message
    assert (await run(market, 2, verify=UNCHECKED)).output == 2


async def test_the_auctioneer_gives_up_on_an_output_that_takes_too_many_steps(market):
    schema = {"pattern": "[ab]*a[ab]{2000}c"}
    async with raw_agent(market) as agent:
        await agent.keep_offering()
        for id in ("costly", "plain"):
            await market.client.submit(
                "work", id=id, output_schema=schema, max_rounds=1, verify=UNCHECKED
            )
        awards = {award.task: award for award in (await agent.take(), await agent.take())}

        with pytest.raises(Invalid, match="too many steps"):
            await agent.answer(awards["costly"], "ab" * 100_000)
        await agent.answer(awards["plain"], "a" * 2001 + "c")

    done = [await market.client.wait(id, timeout=30) for id in ("costly", "plain")]
    assert [task.status for task in done] == ["failed", "accepted"]
