import json

from bidproof.identity import Key
from bidproof.proofs.checkpoints import VerifierKey


def saved(user, name, *arguments):
    printed = user.bidproof(*arguments).exits(0).stdout
    user.write(name, printed)
    return printed


def submit(user, *ids):
    user.write_rows(
        "tasks.jsonl", [{"id": id, "capability": "double", "input": {"n": 4}} for id in ids]
    )
    user.bidproof("submit", "tasks.jsonl", "--wait").exits(0)


def test_the_log_is_audited_live_and_a_receipt_is_checked_after_the_market_stops(user):
    dev = user.bidproof("dev", "--agents", "doubler.py", "--copies", "3").ready()
    submit(user, "first")
    note = saved(user, "checkpoint.txt", "checkpoint")
    unverified = {
        "id": "second",
        "capability": "double",
        "input": {"n": 1},
        "verify": {"method": "none"},
    }
    user.write_rows("more.jsonl", [unverified])
    user.bidproof("submit", "more.jsonl", "--wait").exits(0)
    key = saved(user, "key.txt", "key").strip()
    receipt = saved(user, "first.json", "receipt", "first", "--revision", "1")
    saved(user, "second.json", "receipt", "second")

    origin, size, *rest = note.split("\n")
    altered = "\n".join([origin, str(int(size) - 1), *rest])
    sound = user.bidproof("audit", "--since", "checkpoint.txt", "--key", "key.txt")
    forged = user.bidproof("audit", "--since", altered, "--json")
    listed = user.bidproof("baseline", "list")
    shown = user.bidproof("baseline", "show", "verified_first", "--json")
    changed = user.bidproof("baseline", "diff", "verified_first", "verified_second", "--json")
    assert "extends the earlier checkpoint" in sound.exits(0).stdout
    assert "earlier checkpoint is altered" in forged.exits(1).lines[0]["findings"][0]["message"]
    assert listed.exits(0).stdout.count("verified_") == 2
    assert [each["id"] for each in shown.exits(0).lines[0]["accepted"]] == ["first"]
    assert [each["id"] for each in changed.exits(0).lines] == ["second"]

    dev.process.terminate()
    dev.process.wait(60)
    user.write("edited.json", json.dumps({**json.loads(receipt), "output": 9}))
    user.write("twice.json", '{"output": 9, ' + receipt[1:])
    user.write("empty.txt")
    stranger = str(VerifierKey.of(key.split("+")[0], Key.generate()))
    for arguments, status, said in [
        (("check", "first.json", "--key", key), 0, "is accepted (consensus)"),
        (("check", "second.json", "--key", "key.txt"), 0, "Not recomputed: "),
        (("check", "edited.json", "--key", key), 1, "FAILED: the hash of the output"),
        (("check", "twice.json", "--key", key), 1, "'output' appears twice"),
        (("check", "first.json", "--key", stranger), 1, "is not signed by the key"),
        (("check", "first.json", "--key", "empty.txt"), 2, "neither a verifier key nor"),
        (("audit", "--since", "empty.txt"), 2, "not a signed checkpoint"),
    ]:
        command = user.bidproof(*arguments).exits(status)
        assert said in command.stdout + command.stderr
