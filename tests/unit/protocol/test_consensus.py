from operator import eq

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidproof import Verify
from bidproof.protocol.consensus import AGAINST, FOR, ballot_of_answers, basis, judge, tally

policies = st.builds(
    Verify,
    min_verifiers=st.integers(1, 5),
    threshold=st.sampled_from([0.5, 0.6, 0.75, 0.9, 1]),
    on_tie=st.sampled_from(["reject", "majority"]),
)


@pytest.mark.parametrize(
    ("agreeing", "verdicts", "threshold", "expected"),
    [
        (1, 1, 0.5, "too_few"),
        (2, 2, 0.5, "pass"),
        (1, 2, 0.5, "tie"),
        (0, 2, 0.5, "fail"),
        (2, 3, 0.5, "pass"),
        (3, 5, 0.6, "tie"),
        (1, 2, 0.75, "fail"),
        (3, 3, 1, "pass"),
        (4, 5, 1, "fail"),
    ],
)
def test_more_than_the_threshold_must_agree(agreeing, verdicts, threshold, expected):
    assert tally(agreeing, verdicts, Verify(threshold=threshold)) == expected


@given(policies, st.integers(0, 10), st.integers(0, 10))
def test_an_accepted_answer_has_a_majority_of_all_who_answered(verify, agreeing, against):
    if basis(agreeing, agreeing + against, verify):
        assert agreeing + 1 > against
        assert agreeing + against >= verify.min_verifiers
        assert basis(agreeing + 1, agreeing + against + 1, verify) == "consensus"


@given(st.lists(st.sampled_from([FOR, AGAINST]), min_size=2, max_size=9))
def test_by_default_no_later_draw_helps_an_answer_without_two_of_the_first_three(votes):
    if judge(votes, Verify(), can_draw=True) == "consensus":
        assert votes[:3].count(FOR) >= 2


@given(policies, st.lists(st.integers(FOR, 3), max_size=6), st.integers(1, 20))
def test_an_answer_that_was_outvoted_stays_so(verify, votes, more):
    if judge(votes, verify, can_draw=True) == "fail":
        assert judge([*votes, *[FOR] * more], verify, can_draw=False) == "fail"


@pytest.mark.parametrize(
    ("terms", "can_draw", "expected"),
    [
        ({}, True, "draw"),
        ({}, False, "tie"),
        ({"max_verifiers": 2}, True, "tie"),
        ({"on_tie": "majority"}, False, "majority"),
        ({"on_tie": "majority", "max_verifiers": 2}, True, "draw"),
    ],
)
def test_the_executor_breaks_a_tie_only_when_nobody_is_left_to_draw(terms, can_draw, expected):
    assert judge([FOR, AGAINST], Verify(**terms), can_draw=can_draw) == expected


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ("aa", "fail"),
        ("ab", "draw"),
        ("aba", "fail"),
        ("abc", "fail"),
        ("abrr", "draw"),
        ("rabr", "draw"),
        ("abrrr", "consensus"),
        ("abrra", "fail"),
    ],
)
def test_opponents_that_differ_among_themselves_do_not_end_the_draw(answers, expected):
    assert judge(ballot_of_answers("r", answers, eq), Verify(), can_draw=True) == expected


@given(policies, st.text("abc", min_size=12, max_size=12))
def test_one_draw_never_lets_two_answers_pass(verify, answers):
    def passes(result):
        ballot = ballot_of_answers(result, answers, eq)
        judgements = (judge(ballot[:n], verify, can_draw=True) for n in range(len(ballot)))
        return next(judged for judged in judgements if judged != "draw") == "consensus"

    assert sum(map(passes, "abc")) <= 1
