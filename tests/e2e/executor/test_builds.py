"""What makes `bidproof agent` work a row out again, after a restart and while it runs."""

import asyncio
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from unittest.mock import patch

import pytest
from support.shortcuts import UNCHECKED, run

from bidproof.protocol.work import is_current
from bidproof_executor.held.database import folder_of
from bidproof_local.agents.describe import inspect
from bidproof_local.command import Command
from bidproof_local.forks.client import ForkServer
from bidproof_local.forks.servers import AGENT_MODULES
from bidproof_testing.market import until

# An edit within the same second would not be noticed.
NO_BYTECODE = {"PYTHONDONTWRITEBYTECODE": "1"}
PYTHON = '[agent.a.capability.work]\npython = "work.py:work"\n'
OTHER = '[agent.a.capability.other]\npython = "work.py:other"\n'
COUNTING = """
import functools, importlib, os, sqlite3, subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

def count():
    Path("calls").read_text()
    with open("calls", "a") as calls:
        calls.write("x")

def work(job):
    count()
    return answer()
"""
READS = "def answer():\n    return open('data.txt').read()\n"
CACHES = "@functools.cache\n" + READS


class Project:
    def __init__(self, market, creds, folder, forks):
        self.market, self.creds, self.folder, self.forks = market, creds, folder, forks
        self.write({"calls": "", "agents.toml": PYTHON})

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    @property
    def calls(self):
        return len((self.folder / "calls").read_text())

    @asynccontextmanager
    async def running(self, forked=True):
        async def online():
            assert self.process.running
            return (await self.market.client.agents())[0].online

        self.process = Command(
            "a",
            self.market.home.path / "a.log",
            ["agent", "agents.toml", "--creds", self.creds],
            self.market.environment | NO_BYTECODE,
            self.forks if forked else None,
            self.folder,
        )
        self.process.stop_seconds = 60
        try:
            await self.process.start()
            await until(online)
            yield
        finally:
            await self.process.stop()
            print(self.process.said().decode())

    async def ask(self, row="r", capability="work"):
        done = await run(self.market, row, capability, reuse={"row": row}, verify=UNCHECKED)
        assert done.status == "accepted", done.error
        return done.output

    async def offer(self):
        return (await self.market.client.agents(refresh="work"))[0].capabilities["work"]

    async def start_and_ask(self):
        async with self.running():
            return await self.ask()


@pytest.fixture(scope="module")
def forks():
    """The agent starts as in a local market, which spares most of the time of these tests."""
    if sys.platform != "linux":
        yield None
        return
    server = ForkServer("agents", AGENT_MODULES)
    with patch.dict(os.environ, NO_BYTECODE):
        asyncio.run(server.start())
    yield server
    asyncio.run(server.stop())


@pytest.fixture
async def project(market, tmp_path, forks):
    creds = await market.enroll("a", capabilities={"work": 1.0, "other": 1.0})
    return Project(market, creds, tmp_path / "project", forks)


@pytest.mark.parametrize(
    ("code", "files", "options"),
    [
        pytest.param(READS, lambda x: {"data.txt": x}, "", id="read"),
        pytest.param(READS, lambda x: {"data.txt": x}, "processes = true", id="worker"),
        pytest.param(
            "TEXT = open('data.txt').read()\ndef answer(): return TEXT",
            lambda x: {"data.txt": x},
            "",
            id="read-at-import",
        ),
        pytest.param(
            "def answer(): return importlib.import_module('hel' + 'per').TEXT",
            lambda x: {"helper.py": f"TEXT = {x!r}"},
            "",
            id="importlib",
        ),
        pytest.param(
            "def answer():\n try: return open('data.txt').read()\n except OSError: return 'A'",
            lambda x: {} if x == "A" else {"data.txt": x},
            "",
            id="absent",
        ),
        pytest.param(
            "def answer():\n file = Path(__file__).parent / 'data.txt'\n"
            " return file.read_text() if file.exists() else 'A'",
            lambda x: {} if x == "A" else {"data.txt": x},
            "",
            id="exists",
        ),
        pytest.param(
            "def answer(): return max(Path('docs').glob('*.md')).stem",
            lambda x: {f"docs/{x}.md": ""},
            "",
            id="glob",
        ),
        pytest.param(
            "POOL = ThreadPoolExecutor()\n"
            "def answer(): return POOL.submit(Path('data.txt').read_text).result()",
            lambda x: {"data.txt": x},
            "",
            id="thread",
        ),
        pytest.param(
            "def answer(): return subprocess.check_output(['cat', 'data.txt'], text=True)",
            lambda x: {"data.txt": x},
            "",
            id="subprocess",
        ),
    ],
)
async def test_what_a_handler_uses_is_part_of_its_build(project, code, files, options):
    project.write({"work.py": COUNTING + code, "agents.toml": PYTHON + options, **files("A")})
    assert [await project.start_and_ask() for _ in range(2)] == ["A", "A"]
    assert project.calls == 1

    project.write(files("B"))
    assert await project.start_and_ask() == "B"


async def test_a_killed_agent_keeps_what_it_has_sent_and_its_folder_may_move(project):
    project.write({"work.py": COUNTING + READS, "data.txt": "A"})
    async with project.running(forked=False):
        await project.ask()
        await project.process.kill()
    project.folder = project.folder.rename(project.folder.with_name("moved"))

    assert (await project.start_and_ask(), project.calls) == ("A", 1)


@pytest.mark.parametrize("options", ["", "processes = true"])
async def test_an_answer_from_a_stale_cache_does_not_outlive_the_process(project, options):
    project.write({"work.py": COUNTING + CACHES, "agents.toml": PYTHON + options, "data.txt": "A"})
    async with project.running():
        await project.ask()
        project.write({"data.txt": "B"})
        assert await project.ask() == "A"

    assert await project.start_and_ask() == "B"


async def test_a_file_that_another_handler_has_cached_counts_for_both(project):
    code = COUNTING + CACHES + "def other(job): return answer()"
    project.write({"work.py": code, "agents.toml": PYTHON + OTHER, "data.txt": "A"})
    async with project.running():
        await project.ask(capability="other")
        await project.ask()
    project.write({"data.txt": "B"})

    assert await project.start_and_ask() == "B"


async def test_a_file_that_only_another_handler_writes_counts(project):
    code = COUNTING + READS + "def other(job): Path('data.txt').write_text(job.input)"
    project.write({"work.py": code, "agents.toml": PYTHON + OTHER})
    async with project.running():
        for text in "AB":
            await project.ask(text, capability="other")
            assert await project.ask() == text


async def test_a_running_agent_keeps_the_code_that_it_has_loaded(project):
    code = "def answer(): return importlib.import_module('hel' + 'per').TEXT"
    project.write({"work.py": COUNTING + code, "helper.py": "TEXT = 'A'"})
    async with project.running():
        await project.ask()
        before = await project.offer()
        project.write({"work.py": "", "helper.py": "TEXT = 'B'"})

        assert (await project.offer()).build == before.build


@pytest.mark.parametrize("options", ["", "processes = true"])
@pytest.mark.parametrize(
    "code",
    [
        "SO_FAR = open('calls').read()\ndef answer(): return bool(SO_FAR) * 0",
        "def answer():\n with sqlite3.connect('log.db') as db:\n"
        "  db.executescript('CREATE TABLE IF NOT EXISTS t (a); INSERT INTO t VALUES (1)')",
        "def answer():\n os.system('sleep 0.02; date +%N > made.txt')\n open('made.txt').close()",
    ],
    ids=["counter", "database", "child"],
)
async def test_what_a_handler_writes_is_no_part_of_its_build(project, code, options):
    project.write({"work.py": COUNTING + code, "agents.toml": PYTHON + options})
    for _ in range(2):
        async with project.running():
            await asyncio.gather(*map(project.ask, "abc"))
            assert (await project.offer()).is_first_build

    assert project.calls == 3


async def test_a_command_follows_the_files_that_its_script_names_but_not_its_log(project):
    project.write(
        {
            "agents.toml": '[agent.a.capability.work]\ncommand = ["sh", "work.sh"]\n',
            "work.sh": 'cd "$(dirname "$0")"\nprintf x >> calls\ndate >> new.log\ncat data.txt\n',
            "data.txt": "1",
        }
    )
    async with project.running():
        before = await project.offer()
        await asyncio.gather(*map(project.ask, "abc"))
        assert (await project.offer()).build == before.build
    project.write({"unnamed.txt": ""})
    async with project.running():
        assert (await project.ask("a"), project.calls) == (1, 3)
        project.write({"data.txt": "2"})
        assert await project.ask("a") == 2
    async with project.running():
        assert (await project.ask("a"), project.calls) == (2, 4)


async def test_a_worker_that_loads_an_edit_makes_a_new_build(project):
    code = "def work(job):\n import os\n return os._exit(1) if job.input == 'die' else {!r}"
    project.write({"work.py": code.format("A"), "agents.toml": PYTHON + "processes = true"})
    async with project.running():
        await project.ask()
        before = await project.offer()
        project.write({"work.py": code.format("B")})
        await run(project.market, "die", max_rounds=1, verify=UNCHECKED)

        assert await project.ask("next") == "B"
        assert not is_current(before.build, (await project.offer()).build)
        assert await project.ask() == "B"


async def test_an_agent_offers_the_build_that_was_foretold(project, monkeypatch):
    project.write({"work.py": COUNTING + READS})
    monkeypatch.chdir(project.folder)
    firsts = []
    for text in "AABA":
        project.write({"data.txt": text})
        program = await asyncio.to_thread(inspect, Path("agents.toml"), "a", project.creds)
        async with project.running():
            offer = await project.offer()
            await project.ask()
        assert offer.build == program.builds["work"]
        assert offer.is_first_build == program.is_first_build["work"]
        firsts.append(offer.is_first_build)

    assert (firsts, project.calls) == ([True, True, False, False], 2)


async def test_prune_erases_what_a_local_agent_holds(project, market):
    (market.home.path / "agents").mkdir()
    project.creds = project.creds.rename(market.home.path / "agents/a.creds")
    project.write({"work.py": COUNTING + READS, "data.txt": "confidential"})
    await project.start_and_ask()

    prune = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "bidproof_cli", "prune", "--older-than", "0", "--yes"),
        env=os.environ | market.environment,
        stdout=asyncio.subprocess.PIPE,
    )

    assert (await prune.communicate())[0].startswith(b"Erased 1 held answer.\n")
    assert not any(b"confidential" in f.read_bytes() for f in folder_of(project.creds).iterdir())
