"""Pointers with `*`, lists in any order, and pointers that cannot fit a schema."""

from random import Random

import pytest
from pydantic import BaseModel, ConfigDict

from bidproof import Invalid, Task
from bidproof.protocol.compare import Compare


def items(*pairs):
    return {"items": [{"sku": sku, "price": price, "note": ""} for sku, price in pairs]}


@pytest.mark.parametrize(
    ("compare", "left", "right", "agree"),
    [
        ({}, {"tags": ["a", "b"]}, {"tags": ["b", "a"]}, False),
        ({"unordered": ["/tags"]}, {"tags": ["a", "b"]}, {"tags": ["b", "a"]}, True),
        ({"unordered": ["/tags"]}, {"tags": ["a", "a", "b"]}, {"tags": ["b", "b", "a"]}, False),
        ({"unordered": [""]}, ["a", 1, None], [None, "a", 1.0], True),
        ({"unordered": ["/"], "fold_text": True}, ["B", "a"], ["A", "b"], True),
        ({"unordered": ["/*"]}, [[1, 2], [3]], [[2, 1], [3]], True),
        ({"unordered": ["/*"]}, [[1, 2], [3]], [[3], [1, 2]], False),
        ({"unordered": [""], "abs_tol": 0.1}, [9.99, 10.5, 2], [2, 10.01, 10.5], True),
        ({"only": ["/items/*/sku"]}, items(("a", 1)), items(("a", 2)), True),
        ({"only": ["/items/*/sku"]}, items(("a", 1)), items(("a", 1), ("b", 1)), False),
        (
            {"ignore": ["/items/*/price"]},
            items(("a", 1), ("b", 1)),
            items(("a", 2), ("b", 3)),
            True,
        ),
        ({"only": ["/items/0"]}, items(("a", 1)), items(("a", 1), ("b", 1)), True),
        ({"only": ["/*"]}, {"*": 1, "b": 1}, {"*": 1, "b": 2}, True),
        (
            {"only": ["/items/*/sku", "/items/*/price"], "unordered": ["/items"]},
            items(("a", 1), ("b", 2)),
            items(("b", 1), ("a", 2)),
            False,
        ),
        (
            {"ignore": ["/items/*/price"], "unordered": ["/items"]},
            items(("a", 1), ("b", 2)),
            items(("b", 1), ("a", 2)),
            True,
        ),
    ],
)
def test_outputs_agree_as_the_pointers_say(compare, left, right, agree):
    assert Compare(**compare).agree(left, right) is agree


def test_no_order_of_an_unordered_list_matters():
    random, compare = Random(0), Compare(unordered=[""], rel_tol=0.01)
    for _ in range(200):
        values = [random.choice([1, 2.5, "a", None, True, [1], {"k": 2}]) for _ in range(6)]
        assert compare.agree(values, random.sample(values, len(values)))


def test_what_was_not_compared_is_named_once_for_all_items():
    output = items(("a", 1), ("b", 2)) | {"why": ""}

    assert Compare(only=["/items/*/sku"]).unverified(output) == [
        "/items/*/price",
        "/items/*/note",
        "/why",
    ]


class Line(BaseModel):
    model_config = ConfigDict(extra="forbid")
    sku: str


class Invoice(BaseModel):
    total: float
    lines: list[Line] | None


def task(**compare):
    fields = {"capability": "read", "output_schema": Invoice, "verify": {"compare": compare}}
    return Task.from_python(fields)


@pytest.mark.parametrize(
    ("compare", "message"),
    [
        ({"only": ["/Totl"]}, "Did you mean 'total'"),
        ({"only": ["/total/net"]}, "type number"),
        ({"ignore": ["/lines/sku"]}, r"write \*/sku"),
        ({"only": ["/lines/*/colour"]}, "no 'colour', only sku"),
        ({"unordered": ["/total"]}, "not a list"),
        ({"only": ["/*/sku"]}, "over an object"),
    ],
)
def test_a_pointer_that_cannot_fit_the_schema_is_refused(compare, message):
    with pytest.raises(Invalid, match=message):
        task(**compare)


def test_a_pointer_that_could_fit_is_taken():
    compare = {"only": ["/lines/*/sku", "/lines/0", "/extra/x"], "unordered": ["/lines"]}

    assert task(**compare).verify.compare == Compare(**compare)
