"""The build of a handler that is defined in a notebook's cell."""

import os
import subprocess
import sys

import pytest

from bidproof_executor.builds.functions import FunctionSource

CELL = """
import dataclasses, functools, logging, re, threading
from collections import Counter
from pydantic import BaseModel

PROMPT = "Label this"
LABELS = {"a": "billing", "b": {"x", "y", "z"}}
PATTERN = re.compile("[a-z]+")
API_KEY = "sk-1"
UNUSED = 1
LOCK, LOG = threading.Lock(), logging.getLogger("cell")
calls, state, total = [], {"tone": "dry", "calls": Counter()}, 0

class Label(BaseModel):
    label: str = "none"

@dataclasses.dataclass
class Model:
    name: str
    asked: int = 0

    def ask(self):
        self.asked += 1
        return "reply"

model = Model("small")

@functools.cache
def helper(text, limit=10):
    return text in {"p", "q", "r"}

def note(into):
    into.append(1)

def make(prefix):
    def handler(job):
        global total
        total += 1
        note(calls)
        state["calls"][job] += 1
        with LOCK:
            for _ in range(2):
                model.ask()
        return [prefix, PROMPT, LABELS, PATTERN, API_KEY, LOG, helper(job), Label()]
    return handler

handler = make("first")
"""


def cell(code=CELL):
    exec(compile(code, f"<cell {hash(code)}>", "exec"), scope := {"__name__": "__main__"})
    return scope


def served(scope, runs=0):
    source = FunctionSource(scope["handler"])
    for _ in range(runs):
        source.before_run()
        scope["handler"]("job")
        source.after_run()
    source.close()
    return source.code


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Label this", "Sort this"),
        ("billing", "sales"),
        ("[a-z]", "[a-y]"),
        ("dry", "warm"),
        ("none", "other"),
        ("small", "large"),
        ("reply", "answer"),
        ("limit=10", "limit=11"),
        ('"p", ', ""),
        ("first", "second"),
        ("range(2)", "range(3)"),
    ],
)
def test_a_change_to_anything_that_it_reaches_is_an_edit(old, new):
    assert served(cell(CELL.replace(old, new))) != served(cell())


@pytest.mark.parametrize(
    ("old", "new"),
    [("UNUSED = 1", "UNUSED = 2"), ("sk-1", "sk-2"), ("        with", "\n# Why.\n        with")],
)
def test_no_other_change_is(old, new):
    assert served(cell(CELL.replace(old, new))) == served(cell())


def test_the_same_cell_has_the_same_build_in_a_new_process():
    code = f"{CELL}\nfrom {FunctionSource.__module__} import *\nprint(FunctionSource(handler).code)"
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }

    assert len(printed) == 1


def test_what_it_changes_itself_is_no_edit_but_what_its_author_then_changes_is():
    scope = cell()
    first = served(scope, runs=3)
    assert served(scope, runs=2) == first
    scope["calls"].clear()
    assert served(scope, runs=1) == first

    scope["state"]["tone"] = "warm"
    assert served(scope) != first


def test_an_edit_between_two_runs_is_not_taken_for_its_own_doing():
    scope = cell()
    source = FunctionSource(scope["handler"])
    for label in ("billing", "sales"):
        scope["LABELS"]["a"] = label
        source.before_run()
        scope["handler"]("job")
        source.after_run()
    source.close()

    assert served(scope) != source.code
