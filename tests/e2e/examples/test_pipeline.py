"""The guide's pipeline, taken from the page and run as written."""

import json
import re
import shlex

from support.paths import ROOT

PAGE = (ROOT / "docs/guides/pipelines.md").read_text()


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_a_text_is_split_counted_by_sentence_and_added_up(user):
    user.write("words.py", block("python"))
    user.write("plan.jsonl", block("json"))

    user.bidproof(*shlex.split(block("sh"))[1:]).exits(0)

    _, count, add = map(json.loads, (user.folder / "results.jsonl").read_text().splitlines())
    assert (count["output"], add["output"]) == ([2, 4, 4], 10)
    assert (count["basis"], count["children_by_basis"]) == ("joined", {"consensus": 3})
