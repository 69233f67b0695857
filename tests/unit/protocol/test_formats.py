"""A schema's `format` is enforced, and says how to write what it refuses."""

import json
import re
from datetime import UTC, date, datetime, time, timedelta
from ipaddress import IPv6Address
from uuid import UUID

import pytest
from pydantic import HttpUrl, TypeAdapter
from support.random_schemas import DRAFTS

from bidproof import Invalid
from bidproof.protocol.schemas import check_output, check_schema
from bidproof.protocol.schemas.formats import FORMATS, unknown_formats


@pytest.mark.parametrize("name", FORMATS)
def test_a_refusal_shows_spellings_that_pass(name):
    with pytest.raises(Invalid, match=f"is not a valid {name}; write it like") as raised:
        check_output({"format": name}, "ban ana {")

    examples = re.findall(r'"[^"]+"', str(raised.value).partition("write it like")[2])
    assert examples
    for example in examples:
        check_output({"format": name}, json.loads(example))


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("date", ["", "31/01/2030", "2030-1-31", "20300131", "2030-02-30", "2030-01-31\n"]),
        ("date-time", ["2030-01-31", "2030-01-31 17:30:00", "2030-01-31T25:00:00"]),
        ("time", ["5:30 pm", "17:30", "17:30:00ZZ"]),
        ("duration", ["P", "PT", "P1DT", "P1H", "30 days", "P1D\n"]),
        ("decimal", ["1,234.50", "1234,5", "$5", "1e3", ".5", "5.", "007", "5\n", "\u0665"]),
        ("uri", ["example.com", "https://example.com/a b"]),
    ],
)
def test_other_spellings_are_refused(name, texts):
    for text in texts:
        with pytest.raises(Invalid, match="at /due: "):
            check_output({"properties": {"due": {"format": name}}}, {"due": text})


@pytest.mark.parametrize(
    "value",
    [
        date(1, 1, 1),
        datetime(2030, 1, 31),
        datetime(2030, 1, 31, microsecond=5, tzinfo=UTC),
        time(17, 30),
        timedelta(0),
        timedelta(days=368, hours=1, seconds=1.5),
        -timedelta(hours=1),
        UUID(int=7),
        IPv6Address("::1"),
        HttpUrl("https://bücher.example/ä|b?tags[]=100%"),
        HttpUrl("http://[::1]:80/"),
    ],
)
def test_what_pydantic_writes_meets_its_own_schema(value):
    adapter = TypeAdapter(type(value))
    schema = adapter.json_schema(mode="serialization")

    assert schema["format"] in FORMATS
    check_output(schema, adapter.dump_python(value, mode="json"))


def test_an_unknown_format_checks_nothing_and_can_be_listed():
    fields = {"format": {"format": "datetime"}, "b": {"items": {"format": "date"}}}
    schema = check_schema({"properties": fields, "const": {"format": "banana"}})

    check_output(schema, {"format": "banana"})
    assert unknown_formats(schema) == ["datetime"]


def test_an_old_draft_is_held_to_its_letter():
    with pytest.raises(Invalid, match="date-time"):
        check_output({"$schema": DRAFTS[7], "format": "date-time"}, "2030-01-31T17:30:00")


@pytest.mark.parametrize(
    "schema",
    [
        {"allOf": [{"format": "json-pointer"} for _ in range(100)]},
        {"$schema": DRAFTS[7], "format": "regex"},
    ],
)
def test_formats_count_toward_the_steps(schema):
    with pytest.raises(Invalid, match="too many steps"):
        check_output(schema, "/a" * 500_000)
