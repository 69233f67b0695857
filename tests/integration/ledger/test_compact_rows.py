"""What is stored in a shorter form is read back as it was."""

import json
from datetime import UTC, datetime

from support.shortcuts import UNCHECKED, echo, run, run_all, sql

from bidproof import check_receipt
from bidproof.protocol.keys import Key
from bidproof_executor import rules


async def test_a_signed_body_comes_back_exactly_however_it_was_spelled(market, monkeypatch):
    answer_body, signed = rules.answer_body, set()

    def respelled(award, *rest, **more):
        body = answer_body(award, *rest, **more)
        if award.task == "spaced":
            body = json.dumps(json.loads(body), indent=1, sort_keys=True).encode()
        signed.add(body)
        return body

    monkeypatch.setattr(rules, "answer_body", respelled)
    await market.add_agents(echo())
    ids = ["plain", "spaced", 'a"\\b', "ü ' %s"]
    await run_all(market.client, [{"id": id, "capability": "work", "input": "\0é"} for id in ids])

    assert {
        body for (body,) in await sql(market, "SELECT body FROM bidproof_ledger.answers")
    } == signed
    shortened = "SELECT count(auction), count(*) FROM bidproof_ledger.stored_answers"
    assert tuple((await sql(market, shortened))[0]) == (6, 12)
    for id in ids:
        receipt = await market.client.log.receipt(id)
        assert check_receipt(receipt.to_json(), await market.client.log.key()).ok


async def test_a_signature_in_another_spelling_of_base64_comes_back_as_it_came(market, monkeypatch):
    sign = Key.sign

    def respelled(key, body):
        plain = sign(key, body)
        return f"{plain[:-3]}{chr(ord(plain[-3]) + 1)}=="

    monkeypatch.setattr(Key, "sign", respelled)
    await market.add_agents(echo())

    assert (await run(market)).status == "accepted"

    stored = await sql(market, "SELECT signature FROM bidproof_ledger.answers")
    assert [signature[-3] in "BRhx" for (signature,) in stored] == [True] * 3
    assert (await market.client.log.audit()).ok


async def test_events_are_read_from_any_cursor_and_pruned_one_task_at_a_time(market):
    await market.add_agent(echo())
    ann = await market.add_client("ann")
    many = [{"id": f"t{n}", "capability": "work", "verify": UNCHECKED} for n in range(150)]
    await run_all(market.client, many)
    await run_all(ann, many[:2])
    await market.client.submit("nobody", id="open", needs=["t7"])

    everything = await market.client.event_page()
    everything += await market.client.event_page(after=everything[-1].cursor)

    assert [event.cursor for event in everything] == list(range(1, len(everything) + 1))
    assert len(everything) > 4 * 152
    assert await market.client.event_page(after=77) == everything[77:577]
    assert await ann.event_page() == [event for event in everything if event.requester == "ann"]
    history = await market.client.history("t7")
    assert history == [e for e in everything if (e.requester, e.task) == ("admin", "t7")]

    await market.client.operations.prune(datetime.now(UTC))

    assert await market.client.history("t7") == history
    assert [event.detail for event in await market.client.history("t8")] == [{}] * 4


async def test_an_agents_tasks_are_listed_in_order_across_blocks_and_only_while_settled(market):
    solo = await market.add_agent(echo(), "solo")
    many = [{"id": f"t{n}", "capability": "work", "verify": UNCHECKED} for n in range(520)]
    await run_all(market.client, many)
    await market.client.operations.prune(datetime.now(UTC))
    await run_all(market.client, many[510:515])
    await solo.stop()
    await market.client.submit_many(many[:1])

    listed = [task.id async for task in market.client.tasks(agent="solo")]

    assert listed == [f"t{n}" for n in range(519, 0, -1)]
