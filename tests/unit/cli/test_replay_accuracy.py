import json

import pytest
from click.testing import CliRunner

from bidproof_cli.main import bidproof


@pytest.fixture
def replay(tmp_path):
    """400 items with truths and one without. Both workers are wrong on every fifth."""
    answers = [f"{item},{worker},{item % 3}" for item in range(401) for worker in "ab"]
    truths = [f"{item},{item % 3 + (item % 5 == 0)}" for item in range(400)]
    (tmp_path / "answers.csv").write_text("\n".join(["item,worker,answer", *answers]))
    (tmp_path / "truth.csv").write_text("\n".join(["item,truth", *truths]))
    files = [str(tmp_path / "answers.csv"), "--truth", str(tmp_path / "truth.csv")]
    return lambda *options: CliRunner().invoke(bidproof, ["replay", *files, *options])


def test_the_truth_reviews_until_the_file_is_accurate_enough(replay):
    report = json.loads(replay("--accuracy", "0.9", "--json").stdout)
    assert (report["items"], report["known"], report["errors_allowed"]) == (400, 0, 40)
    assert report["delivered_accuracy"] == 1 - report["errors_left"] / 400 >= 0.9
    parts = report["reviewed_first"] + report["sample"] + report["reviewed_after"]
    assert 40 <= report["reviewed"] == parts < 400


def test_known_answers_are_given_only_if_asked_for_and_are_no_reviews(replay):
    report = json.loads(replay("--accuracy", "1", "--known", "0.05", "--json").stdout)
    assert (report["known"], report["reviewed"], report["delivered_accuracy"]) == (20, 380, 1)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--accuracy", "95"], "--accuracy is 95"),
        (["--accuracy", "nan"], "--accuracy is nan"),
        (["--accuracy", "0.9", "--risk", "0"], "--risk is 0"),
        (["--risk", "0.1"], "add a target"),
        (["--accuracy", "0.9", "--verify", "{}"], "leave out --verify"),
    ],
)
def test_a_target_that_makes_no_sense_is_refused(replay, options, complaint):
    result = replay(*options)
    assert result.exit_code != 0
    assert complaint in result.output
