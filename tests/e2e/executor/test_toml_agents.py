import asyncio
import hashlib
import json
import random
import signal
import sys
from pathlib import Path

import psutil
from support.shortcuts import UNCHECKED, run

from bidproof_testing.market import until

SLEEPER = """
sleep 600 &
plain=$!
daemon=$("$PYTHON" -S "$NOTES/daemon.py")
printf %s "$PWD" > "$NOTES/folder"
echo $$ $plain $daemon > "$NOTES/new" && mv "$NOTES/new" "$NOTES/pids"
read -r input
if [ "$input" = '"wait"' ]; then wait; fi
echo '"done"'
"""
DAEMON = """
import subprocess as s
print(s.Popen(["sleep", "600"], stdout=s.DEVNULL, env={}, start_new_session=True).pid)
"""


async def test_no_descendant_of_a_command_survives_however_its_job_or_agent_ends(market, user):
    user.write("sleeper.sh", SLEEPER)
    user.write("daemon.py", DAEMON)
    user.write(
        "agents.toml",
        '[agent.a]\nslots = 1\n[agent.a.capability.work]\ncommand = ["sh", "sleeper.sh"]\n'
        f"env = {{NOTES = {json.dumps(str(user.folder))}, PYTHON = {sys.executable!r}}}",
    )
    creds, noted = await market.enroll("a", capabilities={"work": 1.0}), user.folder / "pids"

    def start():
        return user.bidproof("agent", "agents.toml", "--creds", creds, **market.environment)

    async def begun(id, input="wait", **terms):
        noted.unlink(missing_ok=True)
        await market.client.submit("work", input, id=id, verify=UNCHECKED, max_rounds=1, **terms)
        await until(noted.exists)

    async def all_gone():
        pids = set(map(int, noted.read_text().split()))
        assert len(pids) == 3
        await until(lambda: not user.alive(p for p in psutil.process_iter() if p.pid in pids))
        await until(lambda: not Path((user.folder / "folder").read_text()).exists())

    agent = start()
    await begun("late", timeout=2)
    await all_gone()
    assert "timeout" in str((await market.reaches("late", "failed")).error)

    await begun("unwanted")
    await market.client.cancel("unwanted")
    await all_gone()

    assert (await run(market, "leave the child behind", verify=UNCHECKED)).output == "done"
    await all_gone()

    await begun("held at SIGTERM")
    agent.process.terminate()
    agent.process.send_signal(signal.SIGINT)
    await all_gone()
    assert await asyncio.to_thread(agent.process.wait, 60) > 128

    agent = start()
    await begun("held at SIGKILL")
    agent.process.kill()
    await all_gone()


AGENTS = """
[agent.writer]
owner = "acme"
family = "python"
pools = ["inside"]

[agent.writer.capability.double]
python = "code.py:double"
processes = true
price = 2
score = 0.9

[agent.suite.reviewer.double]
command = ["sh", "check.sh"]

[agent.critic.reviewer.double]
python = "code.py:review"
"""
CODE = """
def double(job):
    return 2 * job.input["n"]

def review(job):
    return job.result == 2 * job.input["n"]
"""


def test_one_toml_file_is_enrolled_reviewed_and_resumed_with_more_slots(user):
    (user.folder / "team").mkdir()
    user.write("team/agents.toml", AGENTS)
    user.write("team/code.py", CODE)
    user.write("team/check.sh", 'grep -x 42 "$BIDPROOF_RESULT"')
    user.write_rows("rows.jsonl", [{"n": 21}])
    command = ("run", "rows.jsonl", "--capability", "double", "--agents", "team/agents.toml")
    command += ("--verify", '{"method": "review"}')

    (line,) = user.bidproof(*command).exits(0).lines
    assert (line["output"], line["agent"]) == (42, "writer")
    assert sorted(line["verifiers"]) == ["critic", "suite"]

    user.write("team/agents.toml", AGENTS.replace("price = 2", "price = 3\nslots = 9"))
    assert "1 result reused" in user.bidproof(*command).exits(0).stderr


async def test_a_file_goes_through_command_agents_and_is_verified(market, user):
    content = random.Random(1).randbytes(3 * 2**20 + 1)
    (user.folder / "inbox").mkdir()
    (user.folder / "inbox/big one.bin").write_bytes(content)
    user.write("swap.sh", 'cat "$BIDPROOF_FILES"/* | LC_ALL=C tr a b > "$BIDPROOF_OUT/swapped"')
    table = '[agent.{}.capability.swap]\ncommand = ["sh", "swap.sh"]\n'
    user.write("agents.toml", "".join(map(table.format, "abc")))
    await market.add_agents(user.folder / "agents.toml")

    done = user.bidproof("submit", "inbox", "--capability", "swap", "--wait", **market.environment)

    (line,) = (await asyncio.to_thread(done.exits, 0)).lines
    assert (line["basis"], len(line["verifiers"])) == ("consensus", 2)
    assert hashlib.sha256(content.replace(b"a", b"b")).hexdigest() in json.dumps(line)
