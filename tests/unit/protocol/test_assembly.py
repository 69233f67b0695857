"""A vote on each field, and the parts of a result that nobody votes on."""

from random import Random
from types import SimpleNamespace

import pytest

from bidproof import Invalid, TooLarge
from bidproof.protocol import consensus
from bidproof.protocol.assembly import vote_by_field, with_supported_parts
from bidproof.protocol.compare import EXACT, Compare
from bidproof.protocol.fields import agreement_by_field, check_field_count, share_agreed
from bidproof.protocol.tasks import Verify

RIGHT = {"vendor": {"name": "Acme", "city": "Oslo"}, "total": 12, "lines": [{"n": 1}, {"n": 2}]}


def answers(*outputs):
    return [SimpleNamespace(agent="abcdefg"[n], output=o, files={}) for n, o in enumerate(outputs)]


def vote(*outputs, can_draw=False, on_tie="majority", **compare):
    verify = Verify(on_tie=on_tie, compare=Compare(by_field=True, **compare))
    return vote_by_field(answers(*outputs), verify, can_draw=can_draw)


def contested(voted):
    return {f.pointer: [value.agents for value in f.values] for f in voted.contested}


def test_three_answers_that_each_err_elsewhere_give_the_right_record():
    voted = vote(
        RIGHT | {"total": 21, "lines": [{"n": 7}, {"n": 2}]},
        RIGHT | {"vendor": {"name": "Acne", "city": "Oslo"}, "extra": 1},
        RIGHT | {"vendor": {"name": "Acme"}, "lines": [{"n": 1}, {"n": 9}]},
    )

    assert (voted.output, voted.basis, voted.contested) == (RIGHT, "majority", [])


def test_only_the_fields_that_no_value_passes_on_are_contested():
    voted = vote(RIGHT | {"total": 1}, RIGHT | {"total": 2, "lines": []}, RIGHT | {"total": 3})

    assert contested(voted) == {"/total": [["a"], ["b"], ["c"]]}
    assert voted.output | {"total": 12} == RIGHT


def test_two_against_one_is_contested_unless_the_task_lets_a_majority_stand():
    voted = vote(RIGHT | {"total": 1}, RIGHT, RIGHT, on_tie="reject")

    assert contested(voted) == {"/total": [["b", "c"], ["a"]]}
    assert voted.output == RIGHT


def test_the_executor_buys_no_vote_while_another_owner_could_be_drawn():
    lie = RIGHT | {"total": 1}

    assert vote(lie, lie, RIGHT, can_draw=True).is_open
    assert vote(lie, lie, RIGHT, RIGHT, RIGHT, can_draw=True).output == RIGHT


def test_lists_of_plain_values_are_never_mixed():
    voted = vote({"tags": ["a", "b"]}, {"tags": ["b", "a"]}, {"tags": ["a", "a"]})

    assert list(contested(voted)) == ["/tags"]


def test_an_answer_that_misses_a_line_has_no_say_on_the_others():
    voted = vote({"l": [{"n": 1}, {"n": 2}]}, {"l": [{"n": 5}, {"n": 2}]}, {"l": [{"n": 5}]})

    assert contested(voted) == {"/l/0/n": [["a"], ["b"]]}


def test_an_explanation_comes_from_an_agent_that_gave_what_it_explains():
    outputs = [{"label": label, "why": why} for label, why in ("x1", "y2", "y3")]

    assert vote(*outputs, only=["/label"]).output == {"label": "y", "why": "2"}


@pytest.mark.parametrize("on_tie", ["reject", "majority"])
def test_the_executor_s_value_passes_exactly_when_the_usual_rule_passes_it(on_tie):
    random, verify = Random(0), Verify(on_tie=on_tie)
    for _ in range(1000):
        result, *votes = said = random.choices([0, 0, 1, 2], k=random.randint(3, 6))
        can_draw = random.random() < 0.5
        ballot = consensus.ballot_of_answers(result, votes, int.__eq__)

        voted = vote(*({"k": value} for value in said), can_draw=can_draw, on_tie=on_tie)

        passes = consensus.judge(ballot, verify, can_draw=can_draw) in consensus.ACCEPTING
        assert passes == (not voted.contested and voted.output == {"k": result}), said
        assert voted.contested or 2 * said.count(voted.output["k"]) > len(said), said


def test_a_part_that_is_not_compared_is_as_most_agents_gave_it():
    outputs = [
        {"label": "x", "total": 1, "date": "d", "why": "first", "junk": 1},
        {"label": "x", "total": 2, "date": "e", "why": "second"},
        {"label": "x", "total": 2, "date": "d", "why": "third"},
    ]

    output = with_supported_parts(answers(*outputs), Compare(only=["/label"]), None)

    assert output == {"label": "x", "total": 2, "date": "d", "why": "first"}


def test_no_part_is_taken_from_an_answer_that_lost_the_vote():
    outputs = [{"label": label, "why": why} for label, why in ("x1", "x2", "x3", "y4", "y4")]

    assert with_supported_parts(answers(*outputs), Compare(only=["/label"]), None) == outputs[0]


def test_a_long_list_weighs_no_more_than_another_key():
    result = {"total": 1, "lines": [{"n": n} for n in range(10)]}
    output = {"total": 1, "lines": [{"n": n % 5} for n in range(10)]}

    assert share_agreed(EXACT, result, output) == pytest.approx(0.75)
    assert agreement_by_field(EXACT, result, [result, output]) == {"/total": 1, "/lines/*/n": 0.75}


def test_an_output_of_too_many_fields_is_refused():
    with pytest.raises(TooLarge, match="10,000 fields"):
        check_field_count(EXACT.selection, {"lines": [{"a": 1, "b": 2}] * 4000})


@pytest.mark.parametrize("other", [{"confidence": 0.9}, {"method": "review"}])
def test_a_vote_by_field_goes_with_no_other_rule(other):
    with pytest.raises(Invalid, match="by_field"):
        Verify.from_python({"compare": {"by_field": True}} | other)


def lines(*pairs):
    return {"l": [{"sku": sku, "n": n} for sku, n in pairs]}


def test_lines_in_another_order_do_not_vote_on_each_other():
    voted = vote(lines(("A", 1), ("B", 2)), lines(("B", 2), ("A", 1)), lines(("A", 2), ("B", 2)))

    assert list(contested(voted)) == ["/l/0/n"]


@pytest.mark.parametrize(
    ("given", "delivered"),
    [
        ([{"a": 1}, {"b": 1}, {"c": 1}], {"a": 1}),
        (
            [{"page": 1, "quote": "x"}, {"page": 2, "quote": "y"}, {"page": 2}],
            {"page": 2, "quote": "y"},
        ),
    ],
)
def test_a_part_that_is_left_out_is_never_cut_up(given, delivered):
    outputs = answers(*({"label": "x", "why": why} for why in given))

    assert with_supported_parts(outputs, Compare(only=["/label"]), None)["why"] == delivered


def test_uncompared_parts_of_unordered_items_go_by_support_too():
    compare = {"only": ["/l/*/sku"], "unordered": ["/l"]}
    outputs = [lines(("B", 99), ("A", 1)), lines(("A", 7), ("B", 2)), lines(("A", 1), ("B", 2))]
    right = lines(("B", 2), ("A", 1))

    assert vote(*outputs, **compare).output == right
    assert with_supported_parts(answers(*outputs), Compare(**compare), None) == right


def test_outvoted_agents_cannot_supply_the_explanation():
    outputs = [{"label": label, "why": why} for label, why in ("x1", "x2", "x3", "x4", "y!", "y!")]

    assert vote(*outputs, only=["/label"]).output == outputs[0]


def test_half_of_the_fields_is_never_more_than_half():
    for count in range(2, 100, 2):
        result, output = ({str(n): n % k for n in range(count)} for k in (1, 2))
        assert share_agreed(EXACT, result, output) == 0.5


def test_long_keys_over_many_fields_are_refused():
    with pytest.raises(TooLarge, match="keys are too long"):
        check_field_count(EXACT.selection, {"k" * 20_000: dict.fromkeys(map(str, range(2000)))})


def test_an_unordered_list_comes_in_the_order_that_most_gave():
    assert vote({"l": [2, 1]}, {"l": [1, 2]}, {"l": [1, 2]}, unordered=["/l"]).output == {
        "l": [1, 2]
    }
