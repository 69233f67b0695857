"""Which edits to an agent's files make another build before it has run at all."""

import sys
from itertools import count

import pytest

from bidproof_executor.held.keeper import next_quotes
from bidproof_executor.loader import load_agent

AGENT = '''
"""About this file."""
import json
import os
from pathlib import Path

import {helper}
import {thing}
from bidproof import Agent

agent = Agent(slots=2)
HERE = Path(__file__).parent
TOOLS = {{}}
LIMITS = {{"words": 5}}
LIMITS["lines"] = 6


def load(name):
    return (HERE / name).read_text()


def tool(function):
    TOOLS[function.__name__] = function
    return function


@tool
def upper(text):
    return text.upper()


PROMPT = load("prompt.txt")
OTHER_PROMPT = load("other.txt")
OTHER_LIMIT = 70


@agent.handler("work", price=1)
def work(job):
    """Does the work."""
    import {late}

    key = os.environ["SERVICE_API_KEY"]
    return [PROMPT, TOOLS, LIMITS, {helper}.N, {thing}, os.getenv("MAX_TOKENS"), "mine"]


@agent.handler("other")
def other(job):
    return json.dumps([OTHER_PROMPT, OTHER_LIMIT, os.getenv("OTHER_MODEL"), "theirs"])


if __name__ == "__main__":
    print("started")
'''
TOML = """
[agent.a.capability.work]
price = 1
llm = {base_url = "http://127.0.0.1:9/v1", model = "small", prompt = "Say {text}"}
[agent.a.capability.other]
command = ["cat"]
"""
FILES = {
    "agents.toml": TOML,
    "prompt.txt": "A",
    "other.txt": "A",
    "helper.py": "N = 1",
    "late.py": "N = 1",
    "thing.py": "",
    "thing-0.dist-info/METADATA": "Version: 1.0",
    "MAX_TOKENS": "1",
    "OTHER_MODEL": "1",
    "SERVICE_API_KEY": "1",
}
copies = count()


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def build(edited="", old="", new="", target="agent.py"):
        """In a new folder, with a process that has imported none of it."""
        folder, names = tmp_path / str(next(copies)), ("helper", "late", "thing")
        files = {"agent.py": AGENT.format(**{name: name for name in names}), **FILES}
        if edited:
            assert old in files[edited]
            files[edited] = files[edited].replace(old, new)
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
            if name.isupper():
                monkeypatch.setenv(name, text)
        monkeypatch.setattr("bidproof_executor.builds.dependencies.in_memory", {})
        try:
            return next_quotes(load_agent(folder / target, "a"), None)["work"].build
        finally:
            for name in names:
                sys.modules.pop(name, None)

    return build


@pytest.mark.parametrize(
    "edit",
    [
        ("agent.py", '"mine"', '"new"'),
        ("agent.py", '"words": 5', '"words": 6'),
        ("agent.py", '["lines"] = 6', '["lines"] = 7'),
        ("agent.py", "text.upper()", "text.lower()"),
        ("agent.py", "price=1", 'version="2"'),
        ("agent.py", "OTHER_LIMIT = 70", "OTHER_LIMIT = LIMITS.pop('words')"),
        ("prompt.txt", "A", "B"),
        ("helper.py", "1", "2"),
        ("late.py", "1", "2"),
        ("thing-0.dist-info/METADATA", "1.0", "1.1"),
        ("MAX_TOKENS", "1", "2"),
    ],
)
def test_what_could_change_an_answer_changes_the_build(build, edit):
    assert build(*edit) != build()


@pytest.mark.parametrize(
    "edit",
    [
        ("agent.py", "TOOLS = {}", "# A remark.\n\nTOOLS = {\n}"),
        ("agent.py", "About this file", "Other words"),
        ("agent.py", "Does the work", "Other words"),
        ("agent.py", "import json\nimport os", "import os, re, json"),
        ("agent.py", "price=1", "price=9, slots=3"),
        ("agent.py", "slots=2", "slots=9"),
        ("agent.py", '"theirs"', '"new"'),
        ("agent.py", "OTHER_LIMIT = 70", "OTHER_LIMIT = 80"),
        ("agent.py", '"started"', '"new"'),
        ("agent.py", "if __name__", "agent.handler('third', price=2)(other)\nif __name__"),
        ("other.txt", "A", "B"),
        ("helper.py", "N = 1", "N = (1)  # a remark"),
        ("OTHER_MODEL", "1", "2"),
        ("SERVICE_API_KEY", "1", "2"),
    ],
)
def test_nothing_else_does(build, edit):
    assert build(*edit) == build()


def test_code_may_be_nested_as_deeply_as_python_allows(build):
    assert build("agent.py", '"mine"', "+".join(["key"] * 900)) != build()


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("Say", "Shout", False),
        ("small", "large", False),
        ("price = 1", 'version = "2"', False),
        ("price = 1", "price = 2\nslots = 3 # more", True),
        ('"small"', '"small", cost_per_million_input = 1.0, cost_per_million_output = 2.0', True),
        ('["cat"]', '["tac"]', True),
    ],
)
def test_a_model_has_the_build_of_its_own_table(build, old, new, is_same):
    edited = build("agents.toml", old, new, target="agents.toml")

    assert (edited == build(target="agents.toml")) == is_same
