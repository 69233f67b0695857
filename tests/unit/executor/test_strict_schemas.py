from datetime import date
from decimal import Decimal
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from bidproof_executor.handlers.llm.schemas import response_formats, without_placeholders


class Line(BaseModel):
    amount: Decimal
    tags: list[str] = Field(default_factory=list)


class Invoice(BaseModel):
    number: str = Field(pattern=r"^\d+$")
    day: date
    first: Line = Field(description="The first line")
    lines: list[Line]
    note: str | None = None
    currency: Literal["EUR", "USD"] = "EUR"
    corrects: "Invoice | None" = None


SCHEMA = Invoice.model_json_schema()


def asked(schema):
    return response_formats("json_schema", schema)[0]["json_schema"]


def nodes(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for each in [*inner, *schema.get("anyOf", ()), *filter(None, [schema.get("items")])]:
        yield from nodes(each)


def test_what_a_pydantic_class_generates_is_sent_in_strict_mode():
    sent = asked(SCHEMA)

    assert sent["strict"]
    for node in nodes(sent["schema"]):
        assert "default" not in node
        assert "$ref" not in node or len(node) == 1
        if node.get("type") == "object":
            assert node["additionalProperties"] is False
            assert node["required"] == list(node["properties"])
    properties = sent["schema"]["properties"]
    assert (properties["number"]["pattern"], properties["day"]["format"]) == (r"^\d+$", "date")


def test_only_a_null_that_stands_for_a_missing_property_is_taken_out():
    reply = {"number": None, "note": None, "lines": [{"amount": 1, "tags": None}]}
    cleaned = {"number": None, "note": None, "lines": [{"amount": 1}]}
    assert without_placeholders(reply, SCHEMA) == cleaned


@pytest.mark.parametrize(
    "member",
    [{}, {"type": "object"}, {"type": "array"}, {"type": "array", "prefixItems": [{}]}, True],
)
def test_a_schema_that_strict_mode_would_narrow_is_sent_as_it_is(member):
    schema = {"type": "object", "properties": {"any": member}}
    assert asked(schema) == {"name": "output", "schema": schema, "strict": False}
