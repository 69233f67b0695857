"""A command that reviews votes by its exit status, unless it crashed."""

import shutil
import sys

import pytest
from support.shortcuts import echo

from bidproof import Failure, Job
from bidproof_executor.handlers.command import CommandReviewer
from bidproof_executor.handlers.program import Program
from bidproof_executor.loader import load_agent
from bidproof_testing.market import until

PYTHON = [sys.executable, "-S", "check.py"]
UNITTEST = [sys.executable, "-S", "-m", "unittest", "check"]
NODE = ["node", "check.js"]
RUN_THE_RESULT = "import subprocess, sys\nran = subprocess.run([sys.executable, '-S', {}], {})\n"
CRASHING_CHILD = RUN_THE_RESULT.format("'-c', '1 / 0'", "")
SUITE = "import unittest\nclass T(unittest.TestCase):\n    def test(self):\n        {}\n"


@pytest.fixture
def review(tmp_path):
    job = Job(input=None)
    (job.folder / "result").mkdir()
    (job.folder / "result/bad.py").write_text("def f():\n    return 1 / 0\nf()")
    (job.folder / "result/bad.js").write_text("null.x")
    (job.folder / "result/garbled.py").write_text("def")

    def review(argv, script):
        if not shutil.which(argv[0]):
            pytest.skip(f"{argv[0]} is not installed")
        for name in ("check.py", "check.js", "check.mjs"):
            (tmp_path / name).write_text(script)
        env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(tmp_path)}
        return CommandReviewer(Program(argv, tmp_path, env, []))(job)

    yield review
    job.scratch.cleanup()


@pytest.mark.parametrize(
    ("argv", "script", "cause"),
    [
        (PYTHON, "def f():\n    return {}['key']\nprint('checking')\nf()", "KeyError"),
        (PYTHON, "import missing", "ModuleNotFoundError"),
        (PYTHON, "if True print()", "SyntaxError"),
        (PYTHON, "if True:\npass", "IndentationError"),
        (PYTHON, "def f():\n    f()\nf()", "RecursionError"),
        (PYTHON, "raise ValueError('one\\nAssertionError\\n' + 'x' * 4_000_000)", "ValueError"),
        (PYTHON, "raise ExceptionGroup('both', [KeyError(), OSError()])", "ExceptionGroup"),
        (PYTHON, "try:\n    assert False\nexcept AssertionError:\n    typo", "NameError"),
        (PYTHON, "import atexit\natexit.register(print, 'bye')\n1 / 0", "ZeroDivisionError"),
        ([sys.executable, "-S", "-c", "1 / 0"], "", "ZeroDivisionError"),
        ([sys.executable, "-S", "-m", "check"], "1 / 0", "ZeroDivisionError"),
        ([sys.executable, "-S", "-m", "missing"], "", "No module named"),
        (["sh", "-c", '"$@" || exit 1', "-", *PYTHON], "1 / 0", "ZeroDivisionError"),
        (UNITTEST, "import missing", "cannot be imported"),
        (NODE, "null.x", "TypeError"),
        (NODE, "throw 'a string'", "uncaught"),
        (NODE, "if (", "SyntaxError"),
        (NODE, "require('missing')", "Cannot find module"),
        (NODE, "require('fs').readFileSync(process.cwd() + '/result/none')", "ENOENT"),
        (NODE, "Promise.reject(new Error('late'))", "late"),
        (["node", "check.mjs"], "import 'missing'", "Cannot find package"),
        (["node", "misspelt.js"], "", "Cannot find module"),
    ],
)
async def test_a_reviewer_that_crashes_has_not_voted(review, argv, script, cause):
    with pytest.raises(Failure, match=rf"crashed \([^\n]*{cause}"):
        await review(argv, script)


@pytest.mark.parametrize(
    ("argv", "script"),
    [
        (PYTHON, "import sys\nsys.exit(1)"),
        (PYTHON, "import sys\nsys.exit('SyntaxError: the result has one')"),
        (PYTHON, "def check():\n    assert 1 == 2, 'two\\nlines'\ncheck()"),
        (PYTHON, "try:\n    1 / 0\nexcept Exception:\n    raise AssertionError"),
        (
            PYTHON,
            "import sys, traceback\ndef check():\n    try:\n        compile('def', 'r', 'exec')\n"
            "    except SyntaxError:\n        traceback.print_exc()\n        sys.exit(1)\ncheck()",
        ),
        (PYTHON, RUN_THE_RESULT.format("'result/bad.py'", "") + "sys.exit(1)"),
        (
            PYTHON,
            RUN_THE_RESULT.format("'-c', '1 / 0'", "stderr=-1, text=True")
            + "print(ran.stderr)\nsys.exit(1)",
        ),
        ([sys.executable, "-S", "result/garbled.py"], ""),
        (UNITTEST, SUITE.format("self.assertEqual(1, 2)")),
        (UNITTEST, CRASHING_CHILD + SUITE.format("1 / 0")),
        (
            [sys.executable, "-m", "pytest", "-qs", "check.py"],
            CRASHING_CHILD + "def test():\n    1 / 0",
        ),
        (NODE, "console.error(new Error('wrong')); process.exit(1)"),
        (NODE, "require('assert').equal(1, 2)"),
        (["node", "--test", "check.js"], "require('node:test')('it', () => null.x)"),
        (["node", "result/bad.js"], ""),
    ],
)
async def test_a_failed_check_or_a_result_that_crashes_is_a_rejection(review, argv, script):
    assert not (await review(argv, script)).approved


async def test_a_crashed_reviewer_rejects_nothing_and_is_not_paid(market, tmp_path):
    (tmp_path / "broken.py").write_text("import missing")
    (tmp_path / "agents.toml").write_text(
        f"[agent.broken.reviewer.work]\ncommand = [{sys.executable!r}, '-S', 'broken.py']\n"
    )
    await market.add_agent(echo(), "writer")
    await market.add_agent(load_agent(tmp_path / "agents.toml", "broken"), "broken")
    verify = {"method": "review", "min_verifiers": 1}

    await market.client.submit("work", id="t", verify=verify, max_rounds=1)

    async def told():
        return "No module named" in await market.stories()

    await until(told)
    assert "rejected" not in await market.stories()
    assert "agent:broken" not in [account.name for account in await market.client.accounts()]
