"""The quickstart's examples, taken from the page and run as written, with their output."""

import csv
import os
import re
import shlex
import sys
from pathlib import Path

import pytest
from support.paths import ROOT

PAGE = (ROOT / "docs/getting-started/quickstart.md").read_text()
COPIES = ["count-1", "count-2", "count-3"]


def found(pattern, heading):
    """The one match in the section under this heading."""
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    [match] = re.findall(pattern, section, re.DOTALL)
    return match


def block(language, heading):
    return found(rf"```{language}\n(.*?)```", heading)


def command(name, heading):
    return shlex.split(found(rf"`(bidproof {name}\s[^`]*)`", heading))


@pytest.fixture
def reader(user):
    """A user who has installed bidproof and written the quickstart's agent."""
    user.environment["PATH"] = os.pathsep.join(
        [str(Path(sys.executable).parent), os.environ["PATH"]]
    )
    user.write("count.py", block("python", "Do a file of tasks"))
    return user


def test_a_file_of_tasks_is_done_by_three_copies_and_written_in_order(reader):
    reader.start("sh", "-ec", block("sh", "Do a file of tasks")).exits(0)

    with (reader.folder / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["text"], row["words"], row["status"]) for row in rows] == [
        ("to be or not", "4", "accepted"),
        ("to be", "2", "accepted"),
    ]
    for row in rows:
        assert sorted([row["agent"], *row["verifiers"].split()]) == COPIES


def test_the_python_example_prints_what_it_says_and_status_tells_the_story(reader):
    heading = "Use it from Python"
    reader.write("example.py", block("python", heading))
    reader.start(*command("dev", heading)).ready()

    printed = reader.start("python", "example.py").exits(0).stdout
    story = reader.start(*command("status", heading)).exits(0).stdout

    assert printed == found(r"print\([^\n]*\)  # ([^\n]*\n)", heading)
    bidders = re.findall(r"(count-\d) .* standing", story)
    awarded = re.findall(r"awarded to (count-\d)", story)
    agreeing = re.findall(r"(count-\d) agrees", story)
    assert sorted(bidders) == sorted(awarded + agreeing) == COPIES
    assert len(awarded) == 1
