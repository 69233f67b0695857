"""A batch says that its confidence is out of reach while it runs, and when it ends."""

import asyncio

from support.shortcuts import Gate, agent_of

from bidproof.batch.reporter import Meter
from bidproof_testing import until


async def test_agents_that_often_err_make_a_batch_ask_for_known_answers(
    batches, market, monkeypatch
):
    gate, shown = Gate(), []
    monkeypatch.setattr(Meter, "show", lambda _, done, reasons=(): shown.extend(reasons))

    def erring(turn):
        async def handler(job):
            if job.input == "held":
                return await gate(job)
            errs = job.input >= 10 and job.input % 4 == turn
            return f"not {job.input}" if errs else job.input

        return agent_of(handler)

    for turn in range(3):
        await market.add_agent(erring(turn), f"model-{turn}")
    running = asyncio.create_task(batches.run([*range(100), "held"], verify={"confidence": 0.95}))

    async def has_said_so():
        return any("0.95 needs 55 known answers" in reason.text for reason in shown)

    await until(has_said_so, timeout=60)
    assert not running.done()
    gate.open()

    said = (await running).said
    assert "Give them with --expected-column" in said
    # The first rows, on which all agreed, were accepted and then withdrawn.
    assert "0 of 101 tasks accepted" in said
