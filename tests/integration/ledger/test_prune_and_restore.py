import asyncio
import json
from datetime import UTC, datetime

import pytest
from support.shortcuts import UNCHECKED, Gate, agent_of, echo, run, run_all, saying, sql

from bidproof import Advice, Agent, Client, NotFound, SetupError, check_receipt
from bidproof.runtime.config import SERVICES
from bidproof_local.programs import find_postgres
from bidproof_testing import until
from bidproof_testing.databases import connected


def tasks(prefix, count):
    return [{"id": f"{prefix}{n}", "capability": "work", "input": n} for n in range(count)]


async def test_pruning_erases_old_payloads_and_files_and_the_log_still_audits(market, tmp_path):
    await market.add_agents(echo())
    for name in ("own", "shared"):
        (tmp_path / name).write_text(name)
    files = {name: tmp_path / name for name in ("own", "shared")}
    await run(market, "old secret", id="old", files=files)
    await run(market, "still needed", id="needed")
    await market.client.submit("nobody", needs=["needed"])
    receipt = await market.client.log.receipt("old")
    cutoff = datetime.now(UTC)
    new = await run(market, "new", id="new")
    await market.client.submit(
        "nobody", id="open", files={"shared": receipt.terms["files"]["shared"]}
    )

    assert await market.client.operations.prune(cutoff) == (1, 1)

    old = await market.client.get("old")
    assert (old.status, old.pruned, old.input, old.output) == ("accepted", True, None, None)
    assert (await market.client.get("needed")).output == "still needed"
    assert await market.client.get("new") == new
    assert [row[0] for row in await sql(market, "SELECT data FROM bidproof_ledger.chunks")] == [
        b"shared"
    ]
    for table in ("specs", "answers", "events"):
        assert "old secret" not in str(await sql(market, f"TABLE bidproof_ledger.{table}"))
    assert (await market.client.log.audit()).findings == []
    assert check_receipt(receipt, await market.client.log.key()).ok
    with pytest.raises(NotFound, match="pruned"):
        await market.client.log.receipt("old")
    assert "was pruned" in (await run(market, needs=["old"])).error.message
    assert await market.client.operations.prune(cutoff) == (0, 0)


async def rows_holding(market, text):
    """The tables of all services in which a row has this text, as it is or as bytes."""
    tables = (
        "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname LIKE 'bidproof%'"
    )
    holding = "SELECT 1 FROM {} t WHERE strpos(t::text, $1) > 0 OR strpos(t::text, $2) > 0"
    async with connected(market.database_url) as connection:
        return [
            table
            for (table,) in await connection.fetch(tables)
            if await connection.fetch(holding.format(table), text, text.encode().hex())
        ]


async def test_after_pruning_no_row_holds_a_disputes_texts_or_a_known_answer(market):
    decisions, adviser = market.client.decisions, Agent()
    adviser.consultant(lambda consultation: Advice("secret advice", ["secret question"]))
    for name, answer in {"a": "secret yes", "b": "secret yes", "c": "secret no"}.items():
        await market.add_agent(saying(answer), name)
    await market.add_agent(adviser, "adviser")
    await run(market, "secret input", id="known", expected="secret label")
    await run(market, "secret input", id="t")
    id = (await until(lambda: anext(decisions.all(), None))).id
    await decisions.bind(id, consultant="adviser", thread_id="thread", expected_revision=1)
    await decisions.consult(id, "secret doubt")

    async def advised():
        return (await decisions.consultation(id)).messages[0].reply

    await until(advised)
    await decisions.respond_and_accept(id, output="secret output", expected_revision=1)
    await market.reaches("t", "accepted")
    assert "bidproof_decisions.history" in await rows_holding(market, "secret")

    await market.client.operations.prune(datetime.now(UTC))

    assert await rows_holding(market, "secret") == []
    assert (await decisions.get(id)).review.by == "admin"
    assert (await market.client.log.audit()).findings == []


async def test_a_pruned_task_that_is_submitted_again_is_done_again(market, tmp_path):
    await market.add_agents(agent_of(lambda job: [job.input, *(n.output for n in job.needs)]))
    (tmp_path / "file").write_text("text")

    async def do():
        files = {"file": await market.client.upload(tmp_path / "file")}
        first = {"id": "first", "capability": "work", "input": 1, "files": files, "expected": [1]}
        second = {"id": "second", "capability": "work", "input": 2, "needs": ["first"]}
        return [task.output for task in await run_all(market.client, [second, first])]

    for _ in range(2):
        assert await do() == [[2, [1]], [1]]
        assert (await market.client.log.audit()).findings == []
        receipt = await market.client.log.receipt("first")
        assert check_receipt(receipt, await market.client.log.key()).ok
        assert await market.client.operations.prune(datetime.now(UTC)) == (2, 1)


async def test_a_file_that_is_run_again_after_a_prune_keeps_its_outputs(market, shell, tmp_path):
    await market.add_agents(echo())
    (tmp_path / "rows.csv").write_text("text\nkept\n")
    command = ("submit", "rows.csv", "--capability", "work", "--out", "out.jsonl")
    await shell.says(*command)
    await shell.says("prune", "--older-than", "0", "--yes")

    await shell.says(*command)

    assert json.loads((tmp_path / "out.jsonl").read_text())["output"] == {"text": "kept"}


async def test_marking_a_task_as_pruned_does_not_hide_it_from_an_audit(market):
    await market.add_agent(echo())
    await run(market, verify=UNCHECKED)

    await sql(market, "UPDATE bidproof_ledger.tasks SET pruned = true")

    (finding,) = (await market.client.log.audit()).findings
    assert "no pruning was logged" in finding.message


async def postgres_tool(name, *arguments):
    process = await asyncio.create_subprocess_exec(find_postgres(None) / name, *arguments)
    assert await process.wait() == 0


async def restore(market, dump, meanwhile=lambda: None):
    for name in SERVICES:
        await market.kill_service(name)
    for name in SERVICES:
        await sql(market, f"DROP SCHEMA bidproof_{name} CASCADE")
    await postgres_tool("pg_restore", "--dbname", market.database_url, dump)
    meanwhile()
    for name in SERVICES:
        market.start_service(name)


@pytest.mark.parametrize("folder", ["kept", "lost"])
async def test_a_restore_brings_no_revoked_principal_back(market, tmp_path, folder):
    dump, client = tmp_path / "bidproof.dump", market.client
    creds = await market.enroll("thief", "requester")
    stolen = await client.tokens.issue()
    await postgres_tool("pg_dump", "--format=custom", f"--file={dump}", market.database_url)
    await market.enroll("later", "requester")
    await client.tokens.revoke(stolen)
    for name in ("later", "thief"):
        await client.revoke(name)

    async def is_cut_off():
        try:
            async with Client.connect(market.nats.url, creds):
                return False
        except SetupError:
            return True

    await until(is_cut_off)
    kept = market.home.of_service("ledger") / "revoked.json"
    await restore(market, dump, lambda: folder == "lost" and kept.unlink())

    async def revoked():
        query = "SELECT name FROM bidproof_decisions.principals WHERE revoked ORDER BY name"
        return [row["name"] for row in await sql(market, query)]

    assert await until(revoked) == (["later", "thief"] if folder == "kept" else ["thief"])
    assert (await client.tokens.list() == []) == (folder == "kept")
    assert await is_cut_off()
    assert (await client.log.audit()).findings == []


@pytest.mark.parametrize("loses_entries", [True, False])
async def test_a_restore_goes_on_from_the_backup_and_never_signs_a_fork(
    market, tmp_path, loses_entries
):
    gate, dump, log = Gate(), tmp_path / "bidproof.dump", market.client.log
    await market.add_agents(echo())
    await market.add_agent(agent_of(gate, capability="slow"))
    await run_all(market.client, tasks("kept", 3))
    await market.client.submit("slow", 7, id="under way", verify=UNCHECKED)
    await gate.holds()
    before = await log.checkpoint()
    await postgres_tool("pg_dump", "--format=custom", f"--file={dump}", market.database_url)
    await run_all(market.client, tasks("lost", 2 * loses_entries))
    last = await log.checkpoint()

    await restore(market, dump)
    gate.open()

    assert (await market.client.wait("under way", timeout=30)).output == 7
    assert [task.output for task in await run_all(market.client, tasks("after", 3))] == [0, 1, 2]
    await market.kill_service("ledger")
    market.start_service("ledger")
    origin = (await log.checkpoint()).split("\n")[0]
    restores = await sql(market, "SELECT entry FROM bidproof_ledger.log WHERE kind = 'restore'")
    assert (origin != last.split("\n")[0]) == loses_entries
    assert [json.loads(row[0])["last_checkpoint"] for row in restores] == [last] * loses_entries
    assert (await log.audit(since=before)).findings == []
    assert (await log.audit(since=last)).ok != loses_entries


async def test_prune_says_what_it_erases_and_erases_nothing_unless_told_to(market, shell):
    await market.add_agent(echo())
    await run(market, "kept", id="old", verify=UNCHECKED)

    assert "of older tasks for good?" in await shell.says("prune", "--older-than", "0", status=1)
    assert (await market.client.get("old")).output == "kept"
    assert "Pruned 1 task" in await shell.says("prune", "--older-than", "0", "--yes")
