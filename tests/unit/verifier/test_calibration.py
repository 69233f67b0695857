"""The stated confidence, where some tasks mislead all agents at once."""

from random import Random
from statistics import mean

import pytest

from bidproof.protocol.reach import reach_in
from bidproof.protocol.tasks import Verify
from bidproof_cli.replay.play import play
from bidproof_verifier.rules.shortfall import explain
from bidproof_verifier.trust import Accept, Ask, OutOfReach, Said, Trust, Witness
from bidproof_verifier.trust.calibration import LEVELS, Calibration

SCOPE = "scope"
A, B, C, D, E = (Witness(name, name, None, "1") for name in "abcde")


def judged(rows, traps, errors=(0.1,) * 5, labels=2, seed=0):
    """On a share `traps` of the rows all agents give one wrong label. Elsewhere each errs alone."""
    random, answers, truths = Random(seed), {}, {}
    for row in map(str, range(rows)):
        truth, *lies = map(str, random.sample(range(labels), min(labels, 4)))
        is_trap = random.random() < traps
        truths[row] = truth
        answers[row] = {
            agent: lies[0] if is_trap else random.choice(lies) if random.random() < error else truth
            for agent, error in zip("abcde", errors, strict=False)
        }
    return answers, truths


def said_by(recorded):
    return [Said(Witness(name, name, None, "1"), label) for name, label in recorded.items()]


def taught(rows, traps, *, known):
    trust, (answers, truths) = Trust(), judged(rows, traps)
    for row, recorded in answers.items():
        trust.learn(SCOPE, said_by(recorded), truths[row] if known else None)
    return trust


def decide(trust, witnesses, confidence, available=(), truth=None):
    said, verify = [Said(witness, "1") for witness in witnesses], Verify(confidence=confidence)
    return trust.decide(SCOPE, said, available, verify, Random(0), truth=truth)


@pytest.mark.parametrize("labels", [2, 10**6])
@pytest.mark.parametrize(("traps", "confidence"), [(0.02, 0.9), (0.1, 0.8)])
def test_a_target_in_reach_is_met_on_most_rows(traps, confidence, labels):
    report = play(*judged(1000, traps, labels=labels), Verify(confidence=confidence), 0.2, 0)
    assert report.accepted_accuracy >= confidence
    assert report.disputed < report.scored / 2


@pytest.mark.parametrize("known", [0, 0.1])
@pytest.mark.parametrize(("traps", "confidence"), [(0.04, 0.99), (0.12, 0.95), (0.25, 0.9)])
def test_no_row_keeps_a_confidence_that_shared_errors_rule_out(traps, confidence, known):
    report = play(*judged(300, traps), Verify(confidence=confidence), known, 0)
    assert report.disputed == report.scored


@pytest.mark.parametrize("errors", [(0.035, 0.035, 0.035), (0.02, 0.02, 0.2)])
def test_models_that_are_nearly_alike_are_not_taken_for_correct_programs(errors):
    report = play(*judged(700, 0.2, errors), Verify(confidence=0.9), 0, 0)
    assert report.disputed == report.scored


@pytest.mark.parametrize("seed", range(3))
def test_rare_slips_are_not_taken_for_hard_work(seed):
    answers, truths = judged(700, 0, [0.01] * 5, labels=10**6, seed=seed)
    report = play(answers, truths, Verify(confidence=0.99), 0, seed)
    assert report.disputed < 0.05 * report.scored


@pytest.mark.parametrize(("calm_tasks", "rechecked"), [(50, list("abcde")), (1001, [])])
def test_work_that_turns_out_hard_is_rechecked_once_unless_it_was_long_calm(calm_tasks, rechecked):
    trust, overrated = Trust(), []
    for recorded in [dict.fromkeys("abcde", "1")] * calm_tasks + [*judged(200, 0)[0].values()]:
        trust.learn(SCOPE, said_by(recorded))
        overrated += trust.overrated(SCOPE)
    assert trust.is_hard(SCOPE)
    assert overrated == rechecked


def test_agents_that_always_agree_are_bounded_by_the_known_answers_that_they_miss():
    report = play(*judged(1000, 0.15, errors=[0] * 3), Verify(confidence=0.95), 0.2, 0)
    assert report.scored - report.disputed < 200


def test_with_nothing_to_anchor_agreement_the_dispute_asks_for_known_answers():
    decision = decide(taught(200, 0, known=False), [A, B, C, D, E], 0.95)
    assert decision.confidence < 0.5
    advice = reach_in(explain(decision, 0.95))
    assert "0.95 needs 55 known answers or more, and there are 0" in advice
    assert "--expected-column" in advice


def test_the_dispute_names_a_target_that_is_in_reach():
    trust = taught(300, 0.12, known=True)
    decision = decide(trust, [A, B, C, D, E], 0.95)
    assert 0.7 < decision.reach.best < 0.88
    assert "The agents miss too many for 0.95" in explain(decision, 0.95)
    assert isinstance(decide(trust, [A, B, C, D, E], decision.reach.best - 0.01), Accept)


def test_only_a_known_answer_buys_answers_that_cannot_change_the_outcome():
    trust = taught(300, 0.12, known=True)
    assert isinstance(decide(trust, [A], 0.99, [B, C]), Ask)
    assert isinstance(decide(trust, [A, B], 0.99, [C]), OutOfReach)
    assert decide(trust, [A, B], 0.99, [C], truth="1") == Ask(C)


def test_reviews_anchor_agreement_as_known_answers_do():
    trust, (answers, truths) = taught(100, 0, known=False), judged(100, 0)
    assert isinstance(decide(trust, [A, B, C, D], 0.9), OutOfReach)
    for row, recorded in answers.items():
        trust.relearn(SCOPE, said_by(recorded), len(recorded), truths[row])
    assert isinstance(decide(trust, [A, B, C, D], 0.9), Accept)


def test_a_liar_among_flawless_agents_leaves_no_need_for_known_answers():
    trust = Trust()
    for _ in range(100):
        trust.learn(SCOPE, [Said(A, "1"), Said(B, "1"), Said(C, "1"), Said(D, "lie")])
    assert isinstance(decide(trust, [A, B, C], 0.99), Accept)


def test_weak_agents_with_one_blind_spot_do_not_outvote_a_strong_one():
    random, (answers, truths) = Random(1), judged(1500, 0, [0.1, 0.2, 0.2, 0.2], labels=5)
    for row, recorded in answers.items():
        if random.random() < 0.35:
            recorded |= dict.fromkeys("bcd", str((int(truths[row]) + 1) % 5))
    strong = mean(answers[row]["a"] == truths[row] for row in answers)
    report = play(answers, truths, Verify(confidence=0.99), 0.1, 0)
    assert report.accuracy > strong - 0.03
    # Nor are they asked once it has answered.
    assert report.answers_used < 2 * report.items


def test_the_confidence_rises_with_the_support_and_never_passes_it():
    calibration, random = Calibration(), Random(0)
    for _ in range(200):
        calibration.count([(random.random(), random.random() < 0.95) for _ in range(4)])
    stated = [calibration.confidence(support) for support in LEVELS]
    assert stated == sorted(set(stated))
    assert all(each <= support for each, support in zip(stated, LEVELS, strict=True))
