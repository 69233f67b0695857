import json
from random import Random

import pytest
from click.testing import CliRunner
from support.paths import SHARED_DATA

from bidproof_cli.main import bidproof

RTE = SHARED_DATA / "crowd/rte"


def invoke(folder, *options):
    files = [str(folder / "answers.csv"), "--truth", str(folder / "truth.csv")]
    return CliRunner().invoke(bidproof, ["replay", *files, *options])


def replay(folder, *options):
    result = invoke(folder, "--json", *options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def record(folder, errors, truth_of=lambda label: label):
    """200 items with two labels, and one worker for each error rate."""
    random, answers, truths = Random(0), ["item,worker,answer"], ["item,truth"]
    for item in range(200):
        label = random.randrange(2)
        truths.append(f"{item},{truth_of(label)}")
        answers += [f"{item},w{n},{label ^ (random.random() < e)}" for n, e in enumerate(errors)]
    (folder / "answers.csv").write_text("\n".join(answers))
    (folder / "truth.csv").write_text("\n".join(truths))
    return folder


def test_known_answers_are_left_out_of_the_score_and_a_seed_repeats(tmp_path):
    record(tmp_path, [0.1] * 9)
    report = replay(tmp_path, "--known", "0.25")
    assert (report["known"], report["scored"], report["answers_total"]) == (50, 150, 1800)
    assert report["accuracy"] > 0.95
    assert report["answers_used"] < 1000
    assert report == replay(tmp_path, "--known", "0.25")
    assert report != replay(tmp_path, "--known", "0.25", "--seed", "1")


def test_truths_that_are_not_known_answers_only_score(tmp_path):
    straight = replay(record(tmp_path, [0.2] * 5), "--known", "0")
    flipped = replay(record(tmp_path, [0.2] * 5, lambda label: 1 - label), "--known", "0")
    assert flipped["answers_used"] == straight["answers_used"]
    assert flipped["accuracy"] == pytest.approx(1 - straight["accuracy"])


def test_a_disputed_item_scores_by_its_best_answer(tmp_path):
    report = replay(record(tmp_path, [0]), "--known", "0")
    assert (report["disputed"], report["accuracy"], report["accepted_accuracy"]) == (200, 1, None)


def test_verifiers_are_capped_only_when_the_policy_says_so(tmp_path):
    record(tmp_path, [0.4] * 20)
    assert replay(tmp_path)["answers_used"] > 6 * 200
    assert replay(tmp_path, "--verify", '{"max_verifiers": 1}')["answers_used"] == 2 * 200


def test_the_voting_rule_can_be_replayed(tmp_path):
    voting = ("--known", "0", "--verify", '{"min_verifiers": 2}')
    agreed = replay(record(tmp_path, [0] * 5), *voting)
    assert (agreed["answers_used"], agreed["disputed"]) == (600, 0)
    assert replay(record(tmp_path, [0, 0, 1]), *voting)["disputed"] == 200


def test_without_json_each_figure_has_a_line(tmp_path):
    lines = invoke(record(tmp_path, [0] * 3)).stdout.splitlines()
    assert lines[0].split() == ["accuracy", "1.0000"]


@pytest.mark.parametrize(
    ("answers", "options", "complaint"),
    [
        ("item,worker\n1,a", [], "answers.csv: line 2: the column answer is missing"),
        ("item,worker,answer\n1,a,x\n1,a,y", [], "line 3: a gave another answer to 1"),
        ("item,worker,answer\n1,,x", [], "line 2: the worker is blank"),
        ("item,worker,answer\n1,a,", [], "holds no answers"),
        ("item,worker,answer\nother,a,x", [], "has a truth for no item"),
        (None, ["--known", "5"], "must be a share from 0 to 1"),
        (None, ["--known", "nan"], "must be a share from 0 to 1"),
        (None, ["--verify", "[]"], "--verify: must be an object"),
        (None, ["--verify", '{"confidence": 1}'], "--verify: confidence"),
        (None, ["--verify", '{"method": "review"}'], "remove method"),
    ],
)
def test_bad_input_is_named(tmp_path, answers, options, complaint):
    record(tmp_path, [0])
    if answers:
        (tmp_path / "answers.csv").write_text(answers)
    result = invoke(tmp_path, *options)
    assert result.exit_code == 2
    assert complaint in result.stderr


@pytest.mark.skipif(not RTE.exists(), reason="the recorded answers are not in ../shared")
def test_real_crowd_answers_beat_the_majority_of_all_with_fewer_answers():
    report = replay(RTE)
    assert report["accuracy"] > 0.897
    assert report["answers_used"] < 0.75 * report["answers_total"]
