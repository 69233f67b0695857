import signal
import sys
from pathlib import Path

import pytest

from bidproof import Invalid
from bidproof.protocol.tasks import Terms
from bidproof_local.agents.policy import check_satisfiable
from bidproof_local.agents.targets import LocalAgent, line_up

RUN = ("run", "rows.jsonl", "--capability", "double", "--agents", "doubler.py")
ALONE = ("--copies", "1", "--verify", '{"method": "none"}')


def outputs(run):
    return [line["output"] for line in run.lines]


def accepted(user):
    return user.bidproof("tasks", "--status", "accepted", "--json").exits(0).lines


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends the children of a dead parent")
def test_a_run_killed_halfway_leaves_nothing_and_resumes_without_redoing_accepted_work(user):
    quick = [{"n": n} for n in range(20)]
    user.write_rows("rows.jsonl", [*quick, {"n": 20, "gate": "open"}, {"n": 21, "gate": "open"}])
    first = user.bidproof(*RUN)
    first.until(lambda: {20, 21} <= set(user.runs()) and len(accepted(user)) == len(quick))
    everything = first.descendants()
    first.process.kill()
    user.until(lambda: not user.alive(everything))

    user.write("runs.txt")
    second = user.bidproof(*RUN)
    second.until(lambda: "reused" in second.stderr)
    user.write("open")
    second.exits(0)

    assert outputs(second) == [2 * n for n in range(22)]
    assert "20 results reused" in second.stderr
    assert set(user.runs()) == {20, 21}


def test_edited_agents_neither_reuse_nor_inherit_the_work_of_the_old_ones(user):
    user.write_rows("rows.jsonl", [{"n": 1}, {"n": 2, "gate": "open"}])
    old = user.bidproof(*RUN, *ALONE)
    old.until(lambda: 2 in user.runs() and accepted(user))
    old.process.send_signal(signal.SIGINT)
    old.exits(128 + signal.SIGINT)

    user.write("runs.txt")
    user.write("open")
    user.write("arithmetic.py", "FACTOR = 10\n")
    edited = user.bidproof(*RUN, *ALONE).exits(0)
    assert outputs(edited) == [10, 20]
    assert "the handler of doubler-1 has changed" in edited.stderr
    assert sorted(user.runs()) == [1, 2]

    user.write("runs.txt")
    user.write("arithmetic.py", "FACTOR = 2\n")
    assert outputs(user.bidproof(*RUN, *ALONE).exits(0)) == [2, 4]
    assert user.runs() == [2]


def test_a_run_whose_agent_keeps_dying_fails_with_its_last_words(user):
    user.write_rows("rows.jsonl", [{"n": 1}])
    crash = "import os\nif 'BIDPROOF_CREDS' in os.environ: print('out of cheese'); os._exit(1)\n"
    user.write("doubler.py", crash + (user.folder / "doubler.py").read_text())

    run = user.bidproof(*RUN, *ALONE).exits(2)

    assert "doubler-1 | out of cheese" in run.stderr
    assert "doubler-1 keeps dying" in run.stderr


@pytest.mark.parametrize(
    ("file", "text", "options", "reason"),
    [
        ("rows.jsonl", '{"n": 1}\n{"n": ', (), "line 2"),
        ("rows.jsonl", '{"n": 1}', ("--copies", "2"), "needs 3 independent agents"),
        ("doubler.py", "import no_such_module", (), "no_such_module"),
    ],
)
def test_a_run_that_cannot_succeed_starts_nothing(user, file, text, options, reason):
    user.write_rows("rows.jsonl", [{"n": 1}])
    user.write(file, text)

    assert reason in user.bidproof(*RUN, *options).exits(2).stderr
    assert not user.home.exists()


@pytest.mark.parametrize(
    ("terms", "reason"),
    [
        ({"capability": "halve"}, "no agent has a handler for halve; they offer double"),
        ({"pool": "private"}, "no agent for double is in the pool private"),
        ({"agent": "zed"}, "only zed may win"),
        ({"max_price": 1}, "max_price is 1, but a run of double costs 2"),
        ({"agent": "dear", "max_price": 5}, "max_price is 5, but a run of double costs 9"),
        ({"max_price": 5}, "has only 2 owners within a max_price of 5"),
        ({"verify": {"min_verifiers": 3}}, "needs 4 independent agents"),
    ],
)
def test_a_policy_that_the_agents_can_never_satisfy_is_refused_with_the_reason(terms, reason):
    agents = [
        LocalAgent(name, name, Path("doubler.py"), {"double": price}, [])
        for name, price in {"cheap": 2, "fair": 3, "dear": 9}.items()
    ]
    check_satisfiable(Terms(capability="double"), agents)
    with pytest.raises(Invalid, match=reason):
        check_satisfiable(Terms.from_python({"capability": "double", **terms}), agents)


def test_a_definition_follows_the_code_and_not_its_place_name_or_copies(user, tmp_path):
    before = line_up([user.folder / "doubler.py"], copies=3)
    moved = user.folder.rename(tmp_path / "elsewhere")
    target = (moved / "doubler.py").rename(moved / "My Agent (2).py")

    after = line_up([target], copies=1)
    assert after.definition == before.definition
    assert [agent.name for agent in after.agents] == ["my-agent-2-1"]

    target.write_text(target.read_text().replace("price=2", "price=3"))
    assert line_up([target], copies=1).definition != before.definition
