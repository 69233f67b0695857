"""What only Postgres can show of a certification: its books, and the quota of row lists."""

import pytest
from support.shortcuts import UNCHECKED, echo, run_all, sql

from bidproof import Invalid, TooLarge, check_receipt
from bidproof.batch.certify.certifier import Certifier
from bidproof.certificates.records import Goal
from bidproof.protocol.batch_rows import Layout

TASKS = [
    {"id": f"t{n}", "capability": "work", "input": n, "submission": "s", "verify": UNCHECKED}
    for n in range(2)
]
_CHANGE = "UPDATE bidproof_ledger.submissions SET certification = jsonb_set(certification::jsonb, "
TAMPERING = [
    _CHANGE + "'{reviews}', '3')::json",
    _CHANGE + "'{reviews_hash}', '\"other\"')::json",
    _CHANGE + "'{closing,entry}', '\"{}\"')::json",
    _CHANGE + '\'{attempts,1}\', \'{"index": 9999, "entry": "{}"}\')::json',
    "INSERT INTO bidproof_ledger.reviews VALUES ('admin/s', 2, 't0', 'wise', '', '')",
]


async def test_an_audit_finds_a_review_or_attempt_that_was_never_logged(market):
    await market.add_agents(echo(), 1)
    await run_all(market.client, TASKS)
    certifier, log = Certifier(market.client, "s"), market.client.log
    await certifier.aim(Goal(accuracy=1))
    while asked := (await certifier.advance()).questions:
        await certifier.review([each.verdict(each.input) for each in asked])
    checked = check_receipt(await log.receipt("t0"), await log.key())
    assert (checked.failures, (await log.audit()).findings) == ([], [])
    assert "admin said what is right" in checked.not_recomputed[0]
    ((honest,),) = await sql(market, "SELECT certification FROM bidproof_ledger.submissions")

    for statement in TAMPERING:
        await sql(market, statement)
        found = [finding.message for finding in (await log.audit()).findings]
        assert "the certification of admin/s is not as the log has it" in found, statement
        await sql(market, "UPDATE bidproof_ledger.submissions SET certification = $1", honest)


async def test_a_task_that_its_list_rules_out_is_no_row_of_a_batch(market):
    await market.add_agents(echo(), 1)
    await run_all(market.client, [TASKS[0], TASKS[1] | {"submission": "other"}])
    await market.client.rows.list("s", ["t0"], Layout())
    certifier = Certifier(market.client, "s", ["t0", "t1"])
    await certifier.aim(Goal(sample=1))

    with pytest.raises(Invalid, match="'t1' is no row of 's'"):
        await certifier.advance()
    await market.client.rows.list("s", ["t0", "t1"], Layout())
    assert len((await certifier.advance()).questions) == 1


@pytest.mark.market(max_stored_bytes=20_000)
async def test_row_lists_count_toward_the_quota_until_they_are_replaced(market):
    await market.client.submit_many([{"capability": "work", "submission": s} for s in "ab"])
    rows, ids = market.client.rows, [f"row-{n:05}" for n in range(1000)]
    for _ in range(2):
        await rows.list("a", ids, Layout())

    with pytest.raises(TooLarge, match="row lists"):
        await rows.list("b", ids, Layout())
    await rows.list("a", ids[:1], Layout())
    await rows.list("b", ids, Layout())
    assert await rows.ids_of("b") == ids


async def test_an_admin_sees_another_s_batch_but_cannot_steer_it(market, shell):
    ada = await market.add_client("ada")
    await ada.submit("work", submission="s")

    assert (await market.client.submission("ada/s").get()).requester == "ada"
    assert "only ada can change it" in await shell.says("pause", "ada/s", status=2)
