import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidproof import Verify
from bidproof.consensus import basis, tally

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
