import json
import random
import struct
from collections import OrderedDict
from decimal import Decimal
from http import HTTPMethod, HTTPStatus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidproof import Compare, Invalid, Task, TooLarge
from bidproof.protocol.json_values import canonical, checked, spelled_out, storable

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


ODD = [
    *(None, True, False, 0, -0.0, 1e-4, 9.9e-5, -1e-20, 1e16, 10**16 - 1, -(10**16), 10**22),
    *(10**5000, float("nan"), float("-inf"), "", "\ud800", "\ud83d\ude00", b"x", Decimal(1)),
    *(HTTPStatus.OK, HTTPMethod.GET, (1, "a"), frozenset()),
]


def any_value(rng, depth):
    def text():
        return "".join(chr(rng.randrange(rng.choice([0x100, 0x110000]))) for _ in range(3))

    def members():
        keys = [rng.choice(ODD) if rng.random() < 0.05 else text() for _ in range(rng.randrange(4))]
        return {key: any_value(rng, depth - 1) for key in keys}

    scalars = [
        text,
        lambda: rng.choice(ODD),
        lambda: rng.randrange(-(10**18), 10**18) // 10 ** rng.randrange(18),
        lambda: rng.uniform(-1, 1) * 10 ** rng.randrange(-6, 18),
        lambda: rng.getrandbits(53) / 2 ** rng.randrange(12),  # two last digits may be as near
        lambda: struct.unpack("d", rng.randbytes(8))[0],
    ]
    containers = [
        members,
        members,
        lambda: OrderedDict(members()),
        lambda: list(members().values()),
        lambda: nested(rng.randrange(61, 66)),
    ]
    return rng.choice(scalars + containers * (depth > 0))()


def test_the_quick_spelling_gives_the_bytes_and_the_errors_of_the_definition():
    def outcome(spell, value):
        try:
            return spell(value, "input")
        except (Invalid, TooLarge) as error:
            return type(error), str(error)

    rng = random.Random(1)
    for place in range(10_000):
        value = any_value(rng, 3)
        assert outcome(canonical, value) == outcome(spelled_out, value), place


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
