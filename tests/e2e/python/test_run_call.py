"""`bidproof_local.run` in a user's script: with a market of its own, and beside `dev`."""

import signal
import sys

INTERRUPTED = """
import asyncio, json, signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil, structlog

from bidproof import Agent
from bidproof_local import run

turn = asyncio.Lock()


def doubler(note):
    agent = Agent()

    @agent.handler("double")
    async def double(job):
        async with turn:  # which belongs to the loop of the first call
            await asyncio.sleep(0.01)
        while job.input["n"] == 3 and not Path("gate").exists():
            await asyncio.sleep(0.02)
        with Path("calls.txt").open("a") as calls:
            print(note, job.input["n"], file=calls)
        return 2 * job.input["n"]

    return agent


def set_up():
    processors = structlog.get_config()["processors"]
    return signal.getsignal(signal.SIGINT), structlog.is_configured(), processors[:]


rows, before = [{"n": n} for n in (1, 2, 3)], set_up()
agents = [doubler("a"), doubler("b")]
try:
    run(rows, "double", agents=agents, verify={"min_verifiers": 1}, out="out.csv")
except KeyboardInterrupt:
    print(json.dumps([len(psutil.Process().children(recursive=True)), Path("out.csv").read_text()]))

Path("gate").touch()
agents = [doubler("c"), doubler("b"), doubler("a")]
results = ThreadPoolExecutor().submit(run, rows, "double", agents=agents, progress=False).result()
print(json.dumps([[row.output for row in results], set_up() == before]))
"""

GUEST = """
import json
from pathlib import Path

from bidproof_local import run


def show(**options):
    results = run("rows.jsonl", "say", verify={"min_verifiers": 1, "on_dispute": "fail"}, **options)
    print(json.dumps([[row.output, sorted([row.agent, *row.verifiers])] for row in results]))


show()
Path("prompt.txt").write_text("new")
show(agents="agents.toml")
"""
SAY = """
def say(job):
    with open("calls.txt", "a") as calls:
        print(job.agent, file=calls)
    return job.input["n"]
"""
PROMPTED = 'PROMPT = open("prompt.txt").read()' + SAY.replace("return", "return PROMPT and")
AGENTS = """
agent.ann.capability.say.python = "say.py:say"
agent.bob.capability.say.python = "prompted.py:say"
"""


def calls(user):
    file = user.folder / "calls.txt"
    return sorted(file.read_text().splitlines()) if file.exists() else []


def test_an_interrupted_call_leaves_its_file_and_no_process_and_resumes_with_one_more_agent(user):
    user.write("script.py", INTERRUPTED)
    script = user.start(sys.executable, "script.py")
    script.until(lambda: len(calls(user)) == 4)

    script.process.send_signal(signal.SIGINT)

    (processes, written), (outputs, is_set_up_as_before) = script.exits(0).lines
    assert (processes, len(written.splitlines())) == (0, 4)
    assert (outputs, is_set_up_as_before) == ([2, 4, 6], True)
    assert calls(user) == [f"{note} {n}" for note in "abc" for n in (1, 2, 3)]
    assert script.stderr.endswith("The results so far are in out.csv\n")


def test_a_call_uses_the_agents_of_dev_or_brings_its_own_beside_them(user):
    user.write("say.py", SAY)
    user.write("prompted.py", PROMPTED)
    user.write("prompt.txt", "old")
    user.write("agents.toml", AGENTS)
    user.write("script.py", GUEST)
    user.write_rows("rows.jsonl", [{"n": 1}])
    dev = user.bidproof("dev", "--agents", "agents.toml").ready()
    residents = dev.children()

    script = user.start(sys.executable, "script.py").exits(0)

    assert script.lines == [[[1, ["ann", "bob"]]], [[1, ["ann", "bob-guest"]]]]
    assert calls(user) == ["ann", "bob", "bob-guest"]
    assert "runs another bob, so yours is called bob-guest" in script.stderr
    assert dev.children() == residents
