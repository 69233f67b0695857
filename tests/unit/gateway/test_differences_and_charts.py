"""How the console marks differences and scales its charts."""

import re

from hypothesis import given
from hypothesis import strategies as st

from bidproof_gateway.console.charts import Chart, Series
from bidproof_gateway.console.differences import marked, spelled

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=10),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=6,
)


def marks(*outputs):
    return [[piece.text for piece in pieces if piece.differs] for pieces in marked(outputs)]


def test_only_the_words_that_differ_are_marked_whatever_the_order_of_keys():
    one, other = {"a": "a late refund", "b": 1.5}, {"b": 1.25, "a": "a quick refund"}
    assert marks(one, other) == [["late", "1.5"], ["quick", "1.25"]]


def test_a_difference_shows_even_if_it_is_invisible_or_far_down():
    assert "".join(marks("ab", "a\u200bb")[1]) == "a\\u200bb"
    assert marks("word " * 50_000 + "yes", "word " * 50_000 + "no") == [["yes"], ["no"]]


def test_every_difference_of_long_answers_is_shown_and_what_is_equal_is_folded():
    one = [f"w{n}" for n in range(8000)]
    other = ["first", *one[1:3000], "added", *one[3000:-1], "last"]
    assert [list(map(str.strip, each)) for each in marks(" ".join(one), " ".join(other))] == [
        ["w0", "w7999"],
        ["first", "added", "last"],
    ]
    pieces = marked([" ".join(one), " ".join(other)])[1]
    assert "".join(piece.text for piece in pieces) == spelled(" ".join(other))
    assert sum(len(piece.text) for piece in pieces if not piece.is_folded) < 1000
    assert marks(f"a {'x ' * 20_000}b", f"c {'x ' * 20_000}d") == [["a", "b"], ["c", "d"]]


def test_very_long_answers_are_marked_more_coarsely_and_still_hide_nothing():
    one = [f"w{n}" for n in range(40_000)]
    other = ["first", *one[1:20_000], "added", *one[20_000:-1], "last"]
    found = marks(" ".join(one), " ".join(other))[1]
    assert all(word in run for word, run in zip(("first", "added", "last"), found, strict=True))
    assert len("".join(found)) < 500


@given(VALUES, VALUES)
def test_marking_keeps_the_text_and_marks_something_exactly_if_outputs_differ(one, other):
    texts = ["".join(piece.text for piece in pieces) for pieces in marked([one, other])]
    assert texts == [spelled(one), spelled(other)]
    assert any(marks(one, other)) == (texts[0] != texts[1])


@given(st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=5))
def test_every_point_of_a_curve_lies_inside_the_plot(values):
    chart = Chart(["step"] * len(values), [Series("metric", "info", values)], scale="metric")
    heights = [float(y) for y in re.findall(r",([^h]+)h0", chart.dots(values))]
    assert len(heights) == len(values) and all(0 <= y <= 100 for y in heights)
