"""An `output_schema` means what the standard says, and costs a bounded number of steps."""

import enum
import json
from collections import OrderedDict
from random import Random
from typing import Annotated, Literal

import jsonschema_rs
import pytest
from pydantic import BaseModel, Field
from support.random_schemas import DRAFTS, random_schema, random_value

from bidproof import Invalid, Task
from bidproof.protocol.limits import MAX_NESTING, MAX_VALUE_BYTES
from bidproof.protocol.schemas import check_output, check_schema
from bidproof.protocol.tasks import Terms

ROOT = {"$ref": "#"}
JSON_VALUE = {
    "anyOf": [
        *({"type": name} for name in ("null", "boolean", "number", "string")),
        {"type": "array", "items": ROOT},
        {"type": "object", "additionalProperties": ROOT},
    ]
}
# Three ways to write an expression: the schema of one operation, and an operation on a value.
EXPRESSIONS = {
    "tagged": (
        lambda op: {"type": "object", "properties": {"left": ROOT, "op": {"const": op}}},
        lambda value: {"left": value, "op": "/"},
    ),
    "keyed": (
        lambda op: {"type": "object", "properties": {op: ROOT}, "required": [op]},
        lambda value: {"/": value},
    ),
    "listed": (
        lambda op: {"type": "array", "prefixItems": [{"const": op}], "items": ROOT},
        lambda value: ["/", value],
    ),
}


def meets(schema, output):
    try:
        check_output(schema, output)
    except Invalid as error:
        assert "fails output_schema at" in str(error)
        return False
    return True


def nested(depth, value, wrap):
    for _ in range(depth):
        value = wrap(value)
    return value


def chain(length, link):
    links = {f"d{n}": link({"$ref": f"#/$defs/d{n + 1}"}) for n in range(length)}
    return {"$defs": links | {f"d{length}": {"required": ["a"]}}, "$ref": "#/$defs/d0"}


def largest_array_of(item):
    text = json.dumps(item, separators=(",", ":"))
    return json.loads(f"[{','.join([text] * (MAX_VALUE_BYTES // (len(text) + 1) - 1))}]")


def test_random_schemas_of_every_draft_are_judged_as_jsonschema_rs_judges_them():
    verdicts = set()
    for seed in range(300):
        schema = random_schema(random := Random(seed))
        library = jsonschema_rs.validator_for(schema, validate_formats=True)
        for value in (random_value(random) for _ in range(20)):
            verdicts.add(verdict := meets(schema, value))
            assert verdict == library.is_valid(value), (seed, value)
    assert verdicts == {True, False}


NUMBER = {"type": "number"}
REFERENCES = {
    "anchor": {"items": {"$ref": "#n"}, "$defs": {"x": {"$anchor": "n", **NUMBER}}},
    "escapes": {"items": {"$ref": "#/$defs/a~1b%20~0"}, "$defs": {"a/b ~": NUMBER}},
    "outside the keywords": {"items": {"$ref": "#/components/0"}, "components": [NUMBER]},
    "nested id": {
        "$id": "https://example.com/a/root",
        "items": {"$ref": "../b/inner"},
        "$defs": {
            "n": {"type": "string"},
            "inner": {"$id": "/b/inner", "$ref": "#/$defs/n", "$defs": {"n": NUMBER}},
        },
    },
    "id without a base": {"items": {"$ref": "n"}, "$defs": {"x": {"$id": "n", **NUMBER}}},
    "urn": {"$id": "urn:a:b", "items": {"$ref": "urn:a:b#/$defs/n"}, "$defs": {"n": NUMBER}},
    "old anchor": {
        "$schema": DRAFTS[4],
        "items": {"$ref": "#n", "type": "string"},
        "definitions": {"x": {"id": "#n", **NUMBER}},
    },
    "another draft within": {
        "$ref": "old",
        "$defs": {"x": {"$id": "old", "$schema": DRAFTS[7], "items": [NUMBER]}},
    },
    "dynamic": {
        "$id": "https://example.com/numbers",
        "$ref": "list",
        "$defs": {
            "item": {"$dynamicAnchor": "item", **NUMBER},
            "list": {
                "$id": "list",
                "items": {"$dynamicRef": "#item"},
                "$defs": {"item": {"$dynamicAnchor": "item"}},
            },
        },
    },
    "recursive": {
        "$schema": DRAFTS[2019],
        "$id": "https://example.com/numbers",
        "$recursiveAnchor": True,
        "type": ["array", "number"],
        "$ref": "tree",
        "$defs": {"x": {"$id": "tree", "$recursiveAnchor": True, "items": {"$recursiveRef": "#"}}},
    },
}


@pytest.mark.parametrize("schema", REFERENCES.values(), ids=REFERENCES)
def test_every_kind_of_reference_finds_its_schema(schema):
    assert (meets(schema, [1]), meets(schema, ["1"])) == (True, False)


@pytest.mark.parametrize("uri", DRAFTS.values())
def test_an_output_can_be_required_to_be_a_schema_itself(uri):
    schema = {"$schema": uri, "$ref": uri}
    assert meets(schema, {"properties": {"a": {"type": "string"}}})
    assert not meets(schema, {"properties": {"a": {"type": 1}}})


def test_a_handler_may_return_tuples_and_subclasses():
    level = enum.IntEnum("Level", "LOW HIGH")
    schema = {"properties": {"levels": {"type": "array", "items": {"const": 1}}}}
    assert meets(schema, OrderedDict(levels=(level.LOW,)))
    assert not meets(schema, OrderedDict(levels=(level.HIGH,)))


@pytest.mark.parametrize("keyword", ["oneOf", "anyOf"])
@pytest.mark.parametrize("style", EXPRESSIONS)
def test_a_recursive_choice_takes_the_deepest_output_and_says_where_one_is_wrong(keyword, style):
    operation, wrap = EXPRESSIONS[style]
    schema = {keyword: [NUMBER, *map(operation, "+-*/")]}
    step = {"tagged": "/left", "keyed": "//", "listed": "/1"}[style]

    assert meets(schema, nested(MAX_NESTING, 1, wrap))
    with pytest.raises(Invalid, match=f'at {step * MAX_NESTING}: "x" fits no choice'):
        check_output(schema, nested(MAX_NESTING, "x", wrap))


def test_choices_that_only_their_depths_tell_apart_are_tried_once_each():
    lists = [{"type": "array", "items": ROOT, "contains": ROOT, "maxItems": n} for n in (5, 6, 7)]
    with pytest.raises(Invalid, match="/0" * MAX_NESTING):
        check_output({"anyOf": [NUMBER, *lists]}, nested(MAX_NESTING, "x", lambda value: [value]))


class Leaf(BaseModel):
    kind: Literal["leaf"]
    name: str = Field(pattern="^[a-z]+$")


class Branch(BaseModel):
    kind: Literal["branch"]
    below: "Annotated[Leaf | Branch, Field(discriminator='kind')] | None"


def test_the_schema_of_a_recursive_pydantic_model_names_the_wrong_field():
    def tree(name):
        leaf = {"kind": "leaf", "name": name}
        return nested(MAX_NESTING - 1, leaf, lambda value: {"kind": "branch", "below": value})

    assert meets(Branch.model_json_schema(), tree("oak"))
    with pytest.raises(Invalid, match='/below/name: "Oak" does not match'):
        check_output(Branch.model_json_schema(), tree("Oak"))


def test_the_largest_outputs_fit_within_the_steps():
    operation, wrap = EXPRESSIONS["listed"]
    expression = {"oneOf": [NUMBER, *map(operation, "+-*/")]}

    assert meets(JSON_VALUE, largest_array_of([]))
    assert meets(expression, ["+", *largest_array_of(nested(10, 1, wrap))[1:]])
    assert meets({"pattern": "^[A-Za-z0-9+/]*={0,2}$"}, "a" * (MAX_VALUE_BYTES - 2))


@pytest.mark.parametrize(
    "link",
    [
        lambda next: {"allOf": [next, next]},
        lambda next: {"anyOf": [next, next]},
        lambda next: {"if": next, "then": next, "else": next},
        lambda next: {"allOf": [next, {"not": {"not": next}}]},
        lambda next: {"allOf": [next], "dependentSchemas": {"a": next}},
        lambda next: {"anyOf": [next, next], "unevaluatedProperties": NUMBER},
    ],
)
def test_forty_definitions_that_each_use_the_next_twice_are_each_applied_once(link):
    schema = check_schema(chain(40, link))
    assert (meets(schema, {"a": 1}), meets(schema, {})) == (True, False)


def test_numbers_that_hash_alike_are_told_apart_without_comparing_each_pair():
    numbers = [(2**61 - 1) * n for n in range(20_000)]
    with pytest.raises(Invalid, match=r"at /20000: .* repeats"):
        check_output({"uniqueItems": True}, [*numbers, numbers[-1]])


COSTLY = {
    "doubling": ({"patternProperties": {"a": ROOT, "^a": ROOT}}, nested(60, 1, lambda v: {"a": v})),
    "wide": ({"allOf": [{"items": {"minimum": -n}} for n in range(1000)]}, [0] * 1000),
    "unique": ({"items": ROOT, "uniqueItems": True}, nested(60, [*range(1000)], lambda v: [v, 1])),
    "long numbers": ({"items": {"not": {"const": 10**30}}}, [10**4000 + n for n in range(100)]),
    "pattern": ({"pattern": "[ab]*a[ab]{2000}c"}, "ab" * 10_000),
    "odd pattern": ({"pattern": "(?x) [ab]* a [[a]b]{ 2000 } c"}, "ab" * 10_000),
}


@pytest.mark.parametrize(("schema", "output"), COSTLY.values(), ids=COSTLY)
def test_a_check_ends_when_its_steps_are_spent(monkeypatch, schema, output):
    monkeypatch.setattr("bidproof.protocol.schemas._OUTPUT_STEPS", 100_000)
    with pytest.raises(Invalid, match=r"cannot be checked .* too many steps"):
        check_output(schema, output)


def test_a_pattern_is_not_charged_for_places_that_it_cannot_be_in_at_once():
    assert meets({"items": {"pattern": "^.{1,1000}$"}}, ["a" * 1000] * 4000)


def test_a_chain_too_long_for_the_stack_is_an_error_like_any_other():
    with pytest.raises(Invalid, match="nested too deeply"):
        check_output(chain(1100, lambda next: {"not": {"not": next}}), {"a": 1})


def test_a_message_does_not_repeat_a_huge_output():
    with pytest.raises(Invalid) as refusal:
        check_output({"additionalProperties": False}, {"k" * 10**6: "v" * 10**6})
    assert len(str(refusal.value)) < 500


def forks_of_scope(count):
    def resource(name, level):
        below = [{"$ref": f"{side}{level + 1}"} for side in "ab" if level < count]
        anchor = {"$dynamicAnchor": f"n{level}"}
        return {"$id": name, "$defs": {"x": anchor}, "anyOf": below or [NUMBER]}

    names = {f"{side}{level}": level for level in range(count + 1) for side in "ab"}
    return {"$ref": "a0", "$defs": {name: resource(name, level) for name, level in names.items()}}


UNUSABLE = {
    "circle": ({"anyOf": [NUMBER, ROOT]}, "in a circle"),
    "scopes": (forks_of_scope(40), "too many steps"),
    "slow to parse": ({"pattern": r"\w" * 1000}, "patterns are too large"),
    "slow to fold": ({"pattern": "(?i)" + r"\p{Any}" * 100}, "patterns are too large"),
    "many": ({"anyOf": [{"pattern": f"a{n}"} for n in range(1000)]}, "too many"),
    "elsewhere": ({"$ref": "other.json"}, "another document"),
    "nowhere": ({"$ref": "#/$defs/absent"}, "names no schema"),
    "not a schema": ({"$ref": "#/x", "x": {"items": 1}}, "at /items: 1 is not of type"),
    "not text": ({"$schema": DRAFTS[4], "$ref": {}}, "is not text"),
    "draft": ({"$schema": "other.json"}, "no known draft"),
}


@pytest.mark.parametrize(("schema", "reason"), UNUSABLE.values(), ids=UNUSABLE)
def test_an_unusable_schema_is_refused_when_new_and_fails_its_task_when_stored(schema, reason):
    terms = {"capability": "work", "output_schema": schema}
    with pytest.raises(Invalid, match=f"not a usable JSON Schema: .*{reason}"):
        Task.from_python(terms)

    stored = Terms.from_json(json.dumps(terms))
    with pytest.raises(Invalid, match=f"cannot be checked against output_schema: .*{reason}"):
        check_output(stored.output_schema, 1)
