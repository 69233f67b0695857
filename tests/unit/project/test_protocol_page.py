"""What docs/reference/protocol.md shows is what the code does."""

import base64
import json
import re

import jsonschema_rs
import pytest
from support.node import ROOT

from bidproof.protocol.files import content_hash
from bidproof.protocol.json_values import canonical
from bidproof.protocol.keys import SIGNATURE_HEADER, Key
from bidproof.protocol.work import Award, Result
from bidproof_cli import asyncapi
from bidproof_executor.rules import answer_body, work_of

PAGE = (ROOT / "docs/reference/protocol.md").read_text()
JSON_EXAMPLES = dict(re.findall(r"```json (\w+)\n(.*?)\n```", PAGE, re.DOTALL))
TEXT_EXAMPLES = dict(re.findall(r"```text (\w+)\n(.*?)\n```", PAGE, re.DOTALL))


def rows_under(heading):
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n##")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line[:3] == "| `"]
    assert rows
    return [[re.findall("`(.*?)`", cell) for cell in row] for row in rows]


@pytest.fixture(scope="module")
def verbs():
    return {v.name: v for service in asyncapi.services() for v in asyncapi.verbs_of(service)}


def test_the_worked_signature_is_right():
    key, body = Key(TEXT_EXAMPLES["seed"]), JSON_EXAMPLES["Result"].encode()
    assert TEXT_EXAMPLES["header"] == f"{SIGNATURE_HEADER}: {key.sign(body)}"
    assert base64.b32decode(key.seed + "======")[2:34] == bytes(range(32))


def test_the_worked_result_is_the_executors_answer_to_the_worked_award():
    award = Award.from_json(JSON_EXAMPLES["Award"])
    answer = answer_body(award, work_of(award), {"words": 4})
    assert Result.from_json(JSON_EXAMPLES["Result"]) == Result.from_json(answer)
    assert set(re.findall(r"work:\w+", PAGE)) == {work_of(award)}
    assert award.announcement.input_hash == content_hash(canonical(award.announcement.input), {})


@pytest.mark.parametrize("model", JSON_EXAMPLES)
def test_an_example_meets_its_schema_and_has_no_other_field(model):
    components = asyncapi.document(asyncapi.services())["components"]
    example = json.loads(JSON_EXAMPLES[model])
    schema = {"$ref": f"#/components/schemas/{model}", "components": components}
    jsonschema_rs.validate(schema, example)
    assert example.keys() <= components["schemas"][model]["properties"].keys()


def test_the_canonical_forms_are_right():
    for (value,), (spelled,) in rows_under("Canonical form and hashes"):
        assert canonical(json.loads(value)).decode() == spelled


def test_the_page_lists_exactly_the_verbs_that_are_served(verbs):
    rows = rows_under("What an agent says") + rows_under("What a requester says")
    assert {name for row in rows for name in row[0]} == verbs.keys()


def test_an_agents_verbs_have_the_bodies_and_replies_that_the_page_names(verbs):
    for (name,), (body,), (reply,) in rows_under("What an agent says"):
        assert (verbs[name].request.__name__, verbs[name].replies[0].__name__) == (body, reply)
        assert "agent" in verbs[name].roles
