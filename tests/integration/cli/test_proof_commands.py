"""The commands of the log, campaigns and evidence, run in this process to keep them quick."""

import json
from pathlib import Path

from support.shortcuts import UNCHECKED, echo, run, sql

from bidproof.proofs.checkpoints import VerifierKey
from bidproof.protocol.keys import Key


def write(name, value):
    Path(name).write_text(json.dumps(value))


async def test_check_passes_a_whole_receipt_and_says_what_fails_in_any_other(market, shell):
    await market.add_agents(echo())
    await run(market, 8, id="checked")
    await run(market, 8, id="trusted", verify=UNCHECKED)
    key = (await shell.saves("key.txt", "key")).strip()
    owner = market.client.name
    receipt = await shell.saves("whole.json", "receipt", f"{owner}/checked", "--revision=1")
    await shell.saves("trusted.json", "receipt", f"{owner}/trusted")
    write("edited.json", {**json.loads(receipt), "output": 9})
    Path("twice.json").write_text('{"output": 9, ' + receipt[1:])
    stranger = str(VerifierKey.of(key.split("+")[0], Key.generate()))

    for file, given, status, said in [
        ("whole.json", key, 0, "is accepted (consensus)"),
        ("trusted.json", "key.txt", 0, "Not recomputed: "),
        ("edited.json", key, 1, "FAILED: the hash of the output"),
        ("twice.json", key, 1, "'output' appears twice"),
        ("key.txt", key, 1, "not a whole receipt"),
        ("whole.json", stranger, 1, "is not signed by the key"),
        ("whole.json", "whole.json", 2, "neither a verifier key nor"),
        ("absent.json", key, 2, "cannot read absent.json"),
    ]:
        assert said in await shell.says("check", file, "--key", given, status=status)


async def test_audit_proves_an_earlier_checkpoint_and_locates_an_edit(market, shell):
    await market.add_agents(echo())
    note = await shell.saves("then.txt", "checkpoint")
    await run(market, 8, id="later")
    origin, size, *rest = note.split("\n")
    altered = "\n".join([origin, str(int(size) - 1), *rest])
    stranger = str(VerifierKey.of(origin, Key.generate()))
    Path("empty.txt").touch()

    for given in ("then.txt", note.strip()):
        assert "extends the earlier checkpoint" in await shell.says("audit", "--since", given)
    assert "checkpoint is altered" in await shell.says("audit", "--since", altered, status=1)
    assert "not by the key that was given" in await shell.says("audit", "--key", stranger, status=1)
    assert "not a signed checkpoint" in await shell.says("audit", "--since=empty.txt", status=2)

    index = (await market.client.log.receipt("later")).index
    await sql(market, "UPDATE bidproof_ledger.log SET entry = entry || ' ' WHERE index = $1", index)
    assert f"entry {index}: its recorded hash" in await shell.says("audit", status=1)
    [audit] = await shell.values("audit", status=1)
    assert (audit["ok"], audit["findings"][0]["index"]) == (False, index)


async def test_baselines_tell_what_was_accepted_as_of_one_and_between_two(market, shell):
    await market.add_agents(echo())
    for id in "abc":
        await run(market, id, id=id)
    a, b = (f"verified_{market.client.name}/{id}" for id in "ab")

    [shown] = await shell.values("baseline", "show", b)
    assert [each["id"] for each in shown["accepted"]] == ["a", "b"]
    assert [each["id"] for each in await shell.values("baseline", "diff", a, b)] == ["b"]
    assert [each["id"] for each in await shell.values("baseline", "diff", a)] == ["b", "c"]
    assert (await shell.says("baseline", "list")).count("verified_") == 3


async def test_a_record_is_reported_on_with_no_server(offline):
    turn = {"agent_id": "ada", "round": 1, "selected_action": "tune", "executed": True}
    write("record.json", {"lane_outcomes": [turn], "required_full_participation_round_count": 3})
    write("leak.json", {"lane_outcomes": [{**turn, "lane_id": "/srv/secret"}]})

    [report] = await offline.values("campaign", "report", "--file=record.json")
    said = await offline.says("campaign", "report", "--file=record.json")
    refusal = await offline.says("campaign", "report", "--file=leak.json", status=2)

    assert report["shortfall_by_agent"] == {"ada": 2}
    assert said.startswith("NOT VERIFIED: too few full rounds") and "ada is 2 turns short" in said
    assert "lane_outcomes.0.lane_id: looks like an absolute path" in refusal
    assert "secret" not in refusal


async def test_a_campaign_takes_an_agents_own_turn_and_its_signed_evidence(market, shell):
    ada = {"BIDPROOF_CREDS": str(await market.enroll("ada", owner="acme"))}
    plan = ("--lane=ada:main:build", "--baseline=0", "--require-improvements=1")
    [created] = await shell.values("campaign", "create", "tune", *plan)
    name = created["name"]
    turn = ("--lane=main", "--round=1", "--action=cut", "--holdout-metric=0.5", "--successor=next")
    for _ in range(2):
        await shell.says("campaign", "turn", name, *turn, "--turn-id=once", **ada)
    write("seen.json", [{"source_evidence_id": "s", "event_index": 3, "hypothesis": "it helps"}])
    await shell.saves("signed.jsonl", "evidence", "sign", name, "seen.json", **ada)

    [dropped] = await shell.values("evidence", "prepare", "tune", "--cutoff=1")
    await shell.says("evidence", "abort", "tune", dropped["hash"])
    [prepared] = await shell.values("evidence", "prepare", "tune", "signed.jsonl")
    [still_open] = await shell.values("evidence", "preparations", "tune")
    assert "it helps" in await shell.says("evidence", "preparations", "tune", still_open["hash"])
    write("prepared.json", prepared)
    for given in ("prepared.json", prepared["hash"]):
        assert await shell.values("evidence", "commit", "tune", given) == [prepared["after"]]

    [snapshot] = await shell.values("evidence", "snapshot", "tune")
    [report] = await shell.values("campaign", "report", "tune")
    assert json.loads(snapshot["observations"][0]["body"])["author"] == "ada"
    assert report["verified"] and [turn["self_reported"] for turn in report["turns"]] == [True]
    assert report["successor_todos"][0]["todo_id"] == "next"
    assert name in await shell.says("campaign", "list")
    write("edited.json", {**snapshot, "cutoff": 4})
    assert "hashes to" in await shell.says("evidence", "check", "edited.json", status=1)
