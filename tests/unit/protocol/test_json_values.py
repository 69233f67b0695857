import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidproof import Compare, Invalid, Task, TooLarge
from bidproof.protocol.json_values import canonical, checked, storable

numbers = st.integers() | st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    st.none() | st.booleans() | numbers | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=8,
)


def nested(depth):
    value = 0
    for _ in range(depth):
        value = [value]
    return value


@given(values)
def test_spacing_and_key_order_do_not_change_the_canonical_form(value):
    respelled = json.loads(json.dumps(value, indent=2, sort_keys=True))
    assert canonical(respelled) == canonical(value) == canonical(json.loads(canonical(value)))


@given(numbers, st.integers(-1, 1))
def test_numbers_are_equal_exactly_when_their_digits_say_so(number, nudge):
    other = int(Decimal(repr(number))) + nudge
    assert (canonical(number) == canonical(other)) == (Decimal(repr(number)) == other)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [(1, 1.0, True), (0, -0.0, True), (10**22, 1e22, True), (True, 1, False), ("1", 1, False)],
)
def test_comparing_is_on_values(one, other, same):
    assert Compare().agree([one], [other]) == Compare(abs_tol=1e-9).agree([one], [other]) == same


@pytest.mark.parametrize("value", [float("nan"), float("inf"), b"x", {1: 2}, "\udc00"])
def test_what_json_cannot_carry_is_refused(value):
    with pytest.raises(Invalid):
        checked({"a": [value]}, "input")


def test_limits_are_refused_by_name_and_value():
    assert checked(nested(64), "input")
    with pytest.raises(TooLarge, match="64 levels"):
        checked(nested(65), "input")
    with pytest.raises(TooLarge, match="1,001 tasks; the limit is 1,000"):
        Task(capability="c", needs=[str(n) for n in range(1001)])


@given(st.text(st.characters()))
def test_any_text_can_be_made_storable(text):
    assert b"\0" not in storable(text + "\0\ud800").encode()


@given(values, values, st.booleans(), st.sampled_from([0, 0.5]))
def test_agreement_is_reflexive_and_symmetric(one, other, fold_text, tolerance):
    compare = Compare(fold_text=fold_text, rel_tol=tolerance, ignore=["/a", "/0"])
    assert compare.agree(one, one)
    assert compare.agree(one, other) == compare.agree(other, one)


@pytest.mark.parametrize(
    ("compare", "one", "other", "same"),
    [
        ({"abs_tol": 0.1}, 1, 1.1, True),
        ({"abs_tol": 0.1}, 1, 1.1001, False),
        ({"abs_tol": 0.5}, 2**64, 2**64 + 1, False),
        ({"rel_tol": 0.01}, 1000, 1010, True),
        ({"fold_text": True}, {"a": " Straße  X"}, {"a": "STRASSE x"}, True),
        ({"ignore": ["/at"]}, {"v": 1, "at": 1}, {"v": 1}, True),
        ({"ignore": ["/0", "/1"]}, [1, 2, 3], [9, 9, 4], False),
        ({"only": ["/a~1b/0"]}, {"a/b": [1, 2]}, {"a/b": [1, 3]}, True),
    ],
)
def test_compare_options(compare, one, other, same):
    assert Compare(**compare).agree(one, other) == same


def test_the_parts_outside_only_are_listed_as_unverified():
    output = {"a": {"b": 1, "c/d": 2}, "e": 3}
    assert Compare(only=["/a/b"]).unverified(output) == ["/a/c~1d", "/e"]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"verify": {"treshold": 1}}, "verify.treshold: unknown field"),
        ({"verify": {"by_field": True}}, "verify: by_field belongs under compare"),
        ({"verify": {"threshold": 0.4}}, "verify.threshold"),
        ({"verify": {"min_verifiers": 6}}, "max_verifiers"),
        ({"verify": {"compare": {"only": ["label"]}}}, "write '/label'"),
        ({"priority": "3"}, "priority"),
        ({"max_price": True}, "max_price"),
        ({"timeout": float("nan")}, "timeout"),
        ({"deadline": 3600}, "RFC 3339"),
        ({"deadline": "2030-01-01T00:00:00"}, "timezone"),
        ({"id": "x" * 201}, "200 characters"),
        ({"needs": ["a", "a"]}, "twice"),
    ],
)
def test_a_mistake_in_a_task_is_named(terms, message):
    with pytest.raises(Invalid, match=message):
        Task.from_python({"capability": "c", **terms})
