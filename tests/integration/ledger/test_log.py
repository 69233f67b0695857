import json

import pytest
from msgspec.structs import replace
from support.shortcuts import UNCHECKED, back_up, echo, run, run_all, saying, sql

from bidproof import Conflict, Forbidden, NotFound, Review, check_receipt
from bidproof.proofs import merkle
from bidproof.protocol.json_values import canonical, sha256
from bidproof_ledger.rules.tasks import answers

LOG, TASKS, ANSWERS = (f"bidproof_ledger.{table}" for table in ("log", "tasks", "stored_answers"))


def tasks(count, prefix="t", **terms):
    return [{"id": f"{prefix}{n}", "capability": "work", "input": n, **terms} for n in range(count)]


async def checked(market, id, **options):
    receipt = await market.client.log.receipt(id, **options)
    return check_receipt(receipt.to_json(), await market.client.log.key())


def each_change(value):
    """Every copy of a JSON value that differs from it in one place."""
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from ((f"/{key}{at}", {**value, key: new}) for at, new in each_change(item))
    elif isinstance(value, list) and value:
        yield "/last", value[:-1]
        for n, item in enumerate(value):
            yield from (
                (f"/{n}{at}", [*value[:n], new, *value[n + 1 :]]) for at, new in each_change(item)
            )
    elif isinstance(value, str) and value:
        for place in {0, len(value) // 2, len(value) - 1}:
            yield f"[{place}]", value[:place] + "ab"[value[place] == "a"] + value[place + 1 :]
    elif isinstance(value, bool):
        yield "", not value
    else:
        yield "", value + 1 if isinstance(value, int | float) else ["x"]


async def test_the_receipt_of_a_known_answer_that_the_agents_missed_checks(market):
    await market.add_agents(echo(price=2))
    await run(market, "theirs", id="t", expected="mine")
    receipt = await market.client.log.receipt("t")

    checked = check_receipt(receipt.to_json(), await market.client.log.key())

    assert (receipt.output, receipt.basis, checked.failures) == ("mine", "known", [])
    assert "known answer" in checked.not_recomputed[0]
    assert "expected" not in receipt.terms
    assert (await market.client.log.audit()).findings == []


async def test_a_receipt_checks_offline_and_a_change_to_any_value_fails_it(market, tmp_path):
    await market.add_agents(echo(price=2))
    (tmp_path / "f").write_text("file")
    given = {"text": "é\0", "n": [1.5, 2**70]}
    terms = {"objective": "why", "files": {"f": tmp_path / "f"}, "expected": given}
    await run_all(market.client, tasks(3))
    done = await run(market, given, id="mine", **terms)
    receipt = json.loads((await market.client.log.receipt("mine")).to_json())
    key = await market.client.log.key()

    whole = check_receipt(json.dumps(receipt, indent=2), key)

    assert (whole.failures, whole.not_recomputed) == ([], [])
    assert (receipt["output"], receipt["bid"]["agent"]) == (given, done.agent)
    assert "expected" not in receipt["terms"]
    changes = list(each_change(receipt))
    assert len(changes) > 100
    assert [at for at, changed in changes if check_receipt(json.dumps(changed), key).ok] == []
    (failure, *_) = check_receipt(json.dumps({**receipt, "output": 1}), key).failures
    assert "hash of the output" in failure


async def test_the_log_holds_no_content_and_no_plain_hash_of_it(market):
    await market.add_agents(saying("spam"))
    await run_all(market.client, [{"capability": "work", "input": "secret"}] * 2)

    one, two = (
        row["entry"] for row in await sql(market, f"SELECT entry FROM {LOG} WHERE task > 0")
    )

    for guessable in ("spam", "secret", sha256(canonical("spam")), sha256(canonical("secret"))):
        assert guessable not in one
    assert json.loads(one)["output_hash"] != json.loads(two)["output_hash"]


@pytest.mark.parametrize("method", ["recompute", "review", "both"])
async def test_the_consensus_of_several_rounds_is_applied_again(market, method):
    def honest(agent):
        agent.reviewer("work")(lambda job: Review(approved=job.result == job.input, evidence="e"))
        return agent

    await market.add_agent(saying("lie", price=0), "liar")
    await market.add_agents(honest(echo(price=3)), 4)

    done = await run_all(market.client, tasks(8, verify={"method": method}))

    assert done[0].round == 2
    for task in done:
        outcome = await checked(market, task.id)
        assert (task.status, outcome.failures, outcome.not_recomputed) == ("accepted", [], [])
    assert (await market.client.log.audit()).findings == []


@pytest.mark.parametrize(
    ("verify", "words"), [(UNCHECKED, "no verification"), ({"confidence": 0.9}, "reputations")]
)
async def test_for_another_basis_it_says_what_it_could_not_recompute(market, verify, words):
    await market.add_agents(echo())

    outcome = await checked(market, (await run(market, "x", verify=verify)).id)

    assert outcome.ok
    assert words in outcome.not_recomputed[0]


@pytest.mark.parametrize(
    ("cheat", "words"),
    [("drops dissent", "dissent was not counted"), ("one owner", "share one owner")],
)
async def test_a_ledger_that_logs_a_false_consensus_is_caught_by_the_receipt(
    market, monkeypatch, cheat, words
):
    take_outcome = answers.take_outcome

    def crooked(book, task, outcome):
        if cheat == "one owner":
            outcome.verdicts[:] = [replace(v, owner="acme") for v in outcome.verdicts]
        else:
            outcome.votes[:] = [vote for vote in outcome.votes if vote.agrees]
        take_outcome(book, task, outcome)

    monkeypatch.setattr(answers, "take_outcome", crooked)
    await market.add_agents(saying("yes", price=0))
    await market.add_agent(saying("no", price=9))

    done = await run(market, verify={"min_verifiers": 3})

    assert words in " ".join((await checked(market, done.id)).failures)


@pytest.mark.parametrize("compare", [{"by_field": True}, {"only": ["/a"]}])
async def test_a_ledger_that_assembles_another_output_is_caught(market, monkeypatch, compare):
    take = answers._take_assembly

    def crooked(state, task, assembly):
        take(state, task, replace(assembly, output={"a": 1, "b": "forged"}))

    monkeypatch.setattr(answers, "_take_assembly", crooked)
    await market.add_agent(saying({"a": 1, "b": "odd"}), "odd")
    await market.add_agents(saying({"a": 1, "b": "usual"}), 2)
    await run(market, id="t", agent="odd", verify={"compare": compare, "on_tie": "majority"})

    (failure,) = (await checked(market, "t")).failures

    assert "votes on its fields" in failure or "most agents gave" in failure


async def test_each_final_revision_has_a_receipt_for_its_requester_alone(market):
    await market.client.submit("work", id="t", verify=UNCHECKED)
    with pytest.raises(Conflict, match="once it is final"):
        await market.client.log.receipt("t")
    await market.client.cancel("t")
    await market.client.retry("t")
    assert (await market.client.log.audit()).findings == []
    await market.add_agent(echo())
    await market.client.wait("t")

    first, second = await checked(market, "t", revision=1), await checked(market, "t")

    assert [(c.ok, c.receipt.status) for c in (first, second)] == [
        (True, "cancelled"),
        (True, "accepted"),
    ]
    ann = await market.add_client("ann")
    with pytest.raises(NotFound):
        await ann.log.receipt("admin/t")
    with pytest.raises(Forbidden):
        await ann.log.audit()


async def test_a_baseline_names_what_was_accepted_up_to_it(market):
    await market.add_agent(echo())
    ann = await market.add_client("ann")
    for task in tasks(4, verify=UNCHECKED):
        await run_all(ann, [task])
        await run_all(market.client, [task])
    await ann.submit("nobody", id="open")

    async def ids(**span):
        return [acceptance.id async for acceptance in ann.log.acceptances(**span)]

    assert await ids() == ["t0", "t1", "t2", "t3"]
    assert await ids(as_of="verified_t1") == ["t0", "t1"]
    assert await ids(as_of="verified_t3", since="verified_t1") == ["t2", "t3"]
    latest = await market.client.log.baseline("verified_t3")
    assert (await ann.log.checkpoint()).split("\n")[1:3] == [str(latest.size), latest.root]
    with pytest.raises(NotFound, match="is pending"):
        await ann.log.baseline("verified_open")


# Entries 0 to 3 enrol the admin and three agents, and entry 3 + n accepts task number n.
TAMPERING = {
    "edit an entry": (
        f"UPDATE {LOG} SET entry = replace(entry, 'consensus', 'majority') WHERE index = 5",
        5,
    ),
    "delete an entry": (f"DELETE FROM {LOG} WHERE index = 5", 5),
    "delete the last entry": (f"DELETE FROM {LOG} WHERE index = 7", 7),
    "swap two entries": (
        f"UPDATE {LOG} SET (entry, nodes, task) = (SELECT entry, nodes, task FROM {LOG} other "
        "WHERE other.index = 10 - log.index) WHERE index IN (4, 6)",
        5,
    ),
    "edit a result": (
        f"UPDATE {ANSWERS} SET rest = convert_to(replace(convert_from(rest, 'UTF8'), "
        """'"output":1', '"output":9'), 'UTF8') WHERE task = 2""",
        5,
    ),
    "edit a signer": ("UPDATE bidproof_ledger.signers SET owner = 'x'", 4),
    "delete a verdict": (f"DELETE FROM {ANSWERS} WHERE task = 2 AND place = 2", 5),
    "edit an input": ("UPDATE bidproof_ledger.specs SET input_json = '9' WHERE number = 2", 5),
    "edit a status": (f"UPDATE {TASKS} SET status = 'failed', basis = NULL WHERE number = 2", 5),
    "delete a task": (f"DELETE FROM {TASKS} WHERE number = 2", 5),
    "edit a payment": ("UPDATE bidproof_ledger.transfers SET amount = 50 WHERE task = 2", 5),
    "edit a balance": (
        "UPDATE bidproof_ledger.accounts SET balance = 9 WHERE name = 'agent:agent-1'",
        "agent:agent-1",
    ),
    "edit an owner": (
        "UPDATE bidproof_ledger.principals SET owner = 'x' WHERE name = 'agent-1'",
        "agent-1",
    ),
    "invent an outcome": (
        f"UPDATE {TASKS} SET status = 'cancelled' WHERE number = 5",
        "admin/open",
    ),
}


async def four_accepted(market):
    await market.add_agents(echo())
    for task in tasks(4):
        await run_all(market.client, [task])
    await market.client.submit("nobody", id="open")


async def test_each_kind_of_tampering_is_caught_and_located(market):
    await four_accepted(market)
    tables = ["log", "tasks", "stored_answers", "specs", "transfers", "accounts", "principals"]
    backup = await back_up(market, [*tables, "signers"])

    for name, (statement, place) in TAMPERING.items():
        assert (await market.client.log.audit()).findings == []
        await sql(market, statement)

        first = (await market.client.log.audit()).findings[0]

        assert place == first.index if isinstance(place, int) else place in first.message, name
        await backup()


async def test_an_operator_who_rewrites_the_whole_tree_is_caught_by_an_older_checkpoint(market):
    await four_accepted(market)
    held = await market.client.log.checkpoint()
    await run_all(market.client, tasks(2, "later"))
    assert await market.client.log.extends(held)
    assert (await market.client.log.audit(since=held)).ok

    tree = merkle.Frontier()
    for index, entry in await sql(market, f"SELECT index, entry FROM {LOG} ORDER BY index"):
        entry = entry.replace('"at":"2', '"at":"1') if index == 5 else entry
        rewrite = f"UPDATE {LOG} SET entry = $2, nodes = $3 WHERE index = $1"
        await sql(market, rewrite, index, entry, tree.append(entry.encode()))
    await sql(market, "UPDATE bidproof_ledger.log_head SET subtrees = $1", b"".join(tree.subtrees))
    await sql(market, "DELETE FROM bidproof_ledger.checkpoints")

    assert not await market.client.log.extends(held)
    (finding,) = (await market.client.log.audit(since=held)).findings
    assert "to 7 are not those that the earlier checkpoint signed" in finding.message


async def test_restoring_an_older_backup_is_caught_by_a_later_checkpoint(market):
    await four_accepted(market)
    tables = [
        "log",
        "log_head",
        "checkpoints",
        "tasks",
        "specs",
        "stored_answers",
        "transfers",
        "accounts",
    ]
    restore = await back_up(market, tables)
    await run_all(market.client, tasks(2, "lost"))
    held = await market.client.log.checkpoint()

    await restore()

    (finding,) = (await market.client.log.audit(since=held)).findings
    assert (finding.index, "older backup" in finding.message) == (8, True)
    assert not await market.client.log.extends(held)
