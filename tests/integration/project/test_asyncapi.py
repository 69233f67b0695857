import json
import re
import subprocess
from dataclasses import replace

import pytest
from support.node import ROOT, node_command

from bidproof.protocol.replies import Done
from bidproof.protocol.work import Bid
from bidproof.runtime.core.step import ADMINS
from bidproof.runtime.definition import Query
from bidproof_cli import asyncapi

PUBLISHED = ROOT / "docs/reference/asyncapi.json"


def parse(path):
    command = [*node_command("scripts/asyncapi/check.js"), path]
    return subprocess.run(command, capture_output=True, text=True)


def with_verb(answer):
    service = replace(asyncapi.services()[0], queries={"new": Query(Bid, answer, ADMINS)})
    return asyncapi.document([service])


def test_the_published_document_is_the_one_that_the_code_gives():
    current = PUBLISHED.read_text() == asyncapi.render()
    assert current, "docs/reference/asyncapi.json is out of date: run `make asyncapi`"


def test_the_official_parser_reads_every_operation():
    parsed = parse(PUBLISHED)
    assert parsed.returncode == 0, parsed.stderr
    assert parsed.stdout.split() == list(json.loads(PUBLISHED.read_text())["operations"])


def test_the_official_parser_refuses_a_broken_document(tmp_path):
    broken = json.loads(PUBLISHED.read_text())
    # One channel will do, and the parser takes seconds over them all.
    broken |= {"channels": {"from_offer": broken["channels"]["from_offer"]}, "operations": {}}
    broken["components"]["schemas"] = {}
    (tmp_path / "broken.json").write_text(json.dumps(broken))
    parsed = parse(tmp_path / "broken.json")
    assert parsed.returncode == 1
    assert "Offer" in parsed.stderr


def test_a_new_verb_appears_with_its_body_roles_and_replies():
    async def answer(reader, request) -> Done: ...

    document = with_verb(answer)
    channel, operation = document["channels"]["from_new"], document["operations"]["from_new"]
    assert (channel["address"], *channel["messages"]) == ("bidproof.v1.from.{name}.new", "Bid")
    assert operation["tags"] == [{"name": "admin"}]
    replies = [reply["$ref"].rpartition("/")[2] for reply in operation["reply"]["messages"]]
    assert replies == ["Done", "Refusal"]


def test_a_verb_that_names_no_reply_is_an_error():
    async def vague(reader, request): ...

    with pytest.raises(TypeError, match="vague needs a return annotation"):
        with_verb(vague)


def test_only_results_and_verdicts_need_a_signature():
    channels = asyncapi.document(asyncapi.services())["channels"].values()
    messages = [message for channel in channels for message in channel["messages"].items()]
    assert {name for name, message in messages if "headers" in message} == {"Result", "Verdict"}


def test_every_kind_that_a_service_tells_is_in_the_document():
    sources = [*ROOT.glob("services/**/*.py"), *ROOT.glob("shared/**/*.py")]
    tell = re.compile(r'step\.tell(?:_packed)?\(\s*[^,]+,\s*"(\w+)"')
    told = {kind for path in sources for kind in tell.findall(path.read_text())}
    work = {"award", "awards", "verification", "verifications"}  # `tell_work` derives these
    # A query sends `refresh`, and has no step.
    assert told | work | {"refresh"} == {*asyncapi.TOLD}
