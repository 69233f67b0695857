"""Edits to files and packages, counted in calls through `bidproof run`."""

from collections import Counter

AGENTS = """
[agent.plain.capability.work]
python = "plain.py:work"

[agent.fussy.capability.work]
python = "fussy.py:work"
"""
PLAIN = """
def work(job):
    with open("calls.txt", "a") as calls:
        calls.write(job.agent + " ")
    return "same"
"""
FUSSY = """
from pathlib import Path

import thing

def work(job):
    import late

    with open("calls.txt", "a") as calls:
        calls.write(job.agent + " ")
    return Path("prompt.txt").read_text().strip() + late.ENDING
"""
RUN = ("run", "rows.jsonl", "--capability", "work", "--agents", "agents.toml")


def test_only_the_agent_that_an_edit_touches_is_called(user):
    files = {"agents.toml": AGENTS, "plain.py": PLAIN, "fussy.py": FUSSY, "thing.py": ""}
    files |= {"prompt.txt": "same", "late.py": "ENDING = ''", "thing-0.dist-info/METADATA": ""}
    (user.folder / "thing-0.dist-info").mkdir()
    user.write_rows("rows.jsonl", [1, 2])

    def calls_after(edits):
        for name, text in (edits | {"calls.txt": ""}).items():
            user.write(name, text)
        user.bidproof(*RUN, "--verify", '{"min_verifiers": 1}').exits(0)
        return Counter((user.folder / "calls.txt").read_text().split())

    other = AGENTS + '[agent.fussy.capability.other]\npython = "plain.py:work"\n# a comment\n'
    assert calls_after(files) == {"plain": 2, "fussy": 2}
    assert calls_after({"agents.toml": other, "fussy.py": FUSSY + "# a comment\n"}) == {}
    assert calls_after({"prompt.txt": "same\n"}) == {"fussy": 2}
    assert calls_after({"late.py": "ENDING = 0 * 'x'"}) == {"fussy": 2}
    assert calls_after({"thing-0.dist-info/METADATA": "Version: 2"}) == {"fussy": 2}
