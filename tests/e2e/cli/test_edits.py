"""Edits to files and packages, counted in calls through `bidproof run`."""

from collections import Counter

NAMES = ("commented", "prompted", "importing", "upgraded")
TABLE = '[agent.{0}.capability.work]\npython = "{0}.py:work"\n'
HANDLER = """
from pathlib import Path

import {0}_package

def work(job):
    import {0}_late

    with open("calls.txt", "a") as calls:
        calls.write(job.agent + " ")
    return Path("{0}.txt").read_text().strip() + {0}_late.ENDING
"""
RUN = ("run", "rows.jsonl", "--capability", "work", "--agents", "agents.toml")


def test_only_the_agents_that_edits_touch_are_called(user):
    agents = "".join(map(TABLE.format, NAMES))
    files = {"agents.toml": agents}
    for name in NAMES:
        (user.folder / f"{name}_package-0.dist-info").mkdir()
        files |= {
            f"{name}.py": HANDLER.format(name),
            f"{name}.txt": "same",
            f"{name}_late.py": "ENDING = ''",
            f"{name}_package.py": "",
            f"{name}_package-0.dist-info/METADATA": "",
        }
    user.write_rows("rows.jsonl", [1, 2])

    def calls_after(edits):
        for name, text in (edits | {"calls.txt": ""}).items():
            user.write(name, text)
        user.bidproof(*RUN, "--verify", '{"min_verifiers": 3}').exits(0)
        return Counter((user.folder / "calls.txt").read_text().split())

    other = '[agent.commented.capability.other]\npython = "other.py:work"\n# a comment\n'
    edits = {
        "agents.toml": agents + other,
        "other.py": "def work(job): pass",
        "commented.py": files["commented.py"] + "# a comment\n",
        "prompted.txt": "same\n",
        "importing_late.py": "ENDING = 0 * 'x'",
        "upgraded_package-0.dist-info/METADATA": "Version: 2",
    }
    assert calls_after(files) == dict.fromkeys(NAMES, 2)
    assert calls_after(edits) == {"prompted": 2, "importing": 2, "upgraded": 2}
