from random import Random
from statistics import mean

import pytest

from bidproof.certificates import rule
from bidproof.certificates.advice import Advice, advise, best_answers, likely_reviews
from bidproof_cli.replay.certify import finish, freeze

RISK = rule.share_of_risk(0.05, 0)


def answered(count, errors, labels=4, shared=0.0, seed=0):
    """One agent for each error rate. On a share of rows, all give the same wrong label."""
    random, rows, truths = Random(seed), [], []
    for _ in range(count):
        truth = random.randrange(labels)
        meant = (truth + (random.random() < shared)) % labels
        slips = [random.randrange(1, labels) * (random.random() < error) for error in errors]
        rows.append({f"a{n}": str((meant + slip) % labels) for n, slip in enumerate(slips)})
        truths.append(str(truth))
    return rows, truths


def outcomes(rows, truths, accuracy, draws=40):
    frozen = freeze(rows, truths, accuracy, 0.05)
    return [finish(frozen, seed) for seed in range(draws)]


def ragged(random):
    labels, agents = random.choice([1, 2, 3, 7, 500]), random.choice([1, 2, 5, 60])
    rows = [
        {
            f"a{random.randrange(agents)}": str(random.randrange(labels)) * (random.random() < 0.99)
            for _ in range(random.randrange(6))
        }
        for _ in range(random.choice([1, 2, 5, 20, 150]))
    ]
    return rows, [str(random.randrange(labels + 1)) for _ in rows]


@pytest.mark.parametrize("seed", range(40))
def test_any_file_gets_sound_advice_and_is_frozen_within_three_rounds(seed):
    random = Random(seed)
    rows, truths = ragged(random)
    accuracy, risk = random.choice([0.01, 0.5, 0.9, 0.99, 1]), random.choice([0, 1e-9, RISK, 0.8])
    known = {row: truths[row] for row in range(len(rows)) if random.random() < 0.1}
    for _ in range(4):
        advice = advise(rows, known, accuracy, risk)
        unknown = [row for row in range(len(rows)) if row not in known]
        for best, row in zip(advice.best, rows, strict=True):
            assert best in (row.values() or [None])
        assert sorted(advice.order) == [row for row in unknown if rows[row]]
        assert {row for row in unknown if not rows[row]} <= set(advice.review_first) <= set(unknown)
        assert len(set(advice.review_first)) == len(advice.review_first)
        assert len(advice.review_first) <= advice.likely_reviews <= len(unknown)
        assert 0 <= advice.sample <= len(advice.order)
        known.update({row: truths[row] for row in advice.review_first})
    assert not advice.review_first


def test_an_empty_file_needs_nothing():
    assert advise([], {}, 0.9, RISK) == Advice([], [], [], 0, 0)


def test_stopping_part_way_through_a_round_does_not_prolong_the_work():
    rows, truths = answered(600, [0.3, 0.4, 0.5])
    known = {}
    while first := advise(rows, known, 0.95, RISK).review_first:
        known.update({row: truths[row] for row in first[:15]})
    assert 0 < len(known) <= freeze(rows, truths, 0.95, 0.05).reviewed_first


def test_advice_does_not_depend_on_the_order_in_which_answers_or_truths_came():
    rows, truths = answered(300, [0.2, 0.3, 0.3])
    known = dict(enumerate(truths[:30]))
    backwards = [dict(reversed(row.items())) for row in rows], dict(reversed(known.items()))
    assert advise(rows, known, 0.9, RISK) == advise(*backwards, 0.9, RISK)


def test_with_no_risk_left_only_the_allowed_errors_stand():
    advice = advise(answered(200, [0.1] * 3)[0], {}, 0.9, 0)
    assert (advice.review_first, advice.sample, advice.likely_reviews) == ([], 0, 180)


@pytest.mark.parametrize("labels", [2, 4, 1000])
def test_truths_let_one_good_agent_outvote_copies_of_a_poor_one(labels):
    rows, truths = answered(600, [0.05, 0.35], labels)
    rows = [{**row, "copy": row["a1"], "other copy": row["a1"]} for row in rows]
    best = best_answers(rows, dict(enumerate(truths[:80])))
    assert mean(best[row] == truths[row] for row in range(80, 600)) > 0.92


def test_agreement_alone_finds_the_good_agents_among_guessers():
    rows, truths = answered(500, [0.05, 0.05, 0.05, *[0.5] * 8], labels=2)
    assert mean(map(str.__eq__, best_answers(rows, {}), truths)) > 0.97


def test_a_known_row_gets_its_truth_if_an_agent_gave_it():
    rows = [{"a": "x", "b": "x", "c": "y"}] * 3
    assert best_answers(rows, {0: "y", 1: "z", 2: "x"})[::2] == ["y", "x"]


def test_a_flawless_file_takes_few_reviews_however_long_it_is():
    assert outcomes(*answered(20_000, [0] * 3), 0.95, draws=1)[0].reviewed < 350


def test_a_file_that_is_all_wrong_is_reviewed_but_for_the_allowed_errors():
    results = outcomes(*answered(400, [0] * 3, shared=1), 0.9)
    assert all(one.reviewed + one.errors_left == 400 for one in results)
    assert mean(one.errors_left > 40 for one in results) <= 0.1


@pytest.mark.parametrize("errors", [[0.12], [0.02] * 3])
def test_mistakes_that_no_answer_shows_leave_the_certificate_true(errors):
    results = outcomes(*answered(500, errors, shared=0.11), 0.9, draws=300)
    assert mean(one.errors_left > 50 for one in results) <= 0.07


def test_a_lower_target_is_forecast_to_take_fewer_reviews_and_about_as_many_as_it_does():
    rows, truths = answered(1500, [0.2, 0.25, 0.3], shared=0.03)
    known = dict(enumerate(truths[:150]))
    low, middle, high = likely_reviews(rows, known, [0.8, 0.95, 0.99], RISK)
    assert low < middle < high
    assert middle == advise(rows, known, 0.95, RISK).likely_reviews
    frozen = freeze(rows, truths, 0.95, 0.05, known=150)
    taken = mean(finish(frozen, seed).reviewed for seed in range(40))
    assert middle == pytest.approx(taken, rel=0.35)
