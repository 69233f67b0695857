import dataclasses
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from bidproof.protocol.tasks import Verify
from bidproof_verifier.trust import Accept, Ask, OutOfReach, Said, Trust, Witness
from bidproof_verifier.trust.scopes import MAX_LABELS

CAP = "cap"
A, B, C, D = (Witness(name, f"owner-{name}", None, "1") for name in "abcd")


def decide(trust, said, available=(), confidence=0.99, seed=0, audit=False, **verify):
    policy = Verify(confidence=confidence, **verify)
    return trust.decide(CAP, said, available, policy, Random(seed), audit=audit)


def agreeing(label, *witnesses):
    return [Said(witness, label) for witness in witnesses]


def seasoned(*witnesses, tasks=150, trust=None):
    trust = trust or Trust()
    for number in range(tasks):
        trust.learn(CAP, agreeing(f"out-{number}", *witnesses))
    return trust


def mean(trust, witness):
    return trust.reliability(CAP, witness).mean


def stands_alone(trust, witness, confidence=0.99):
    return isinstance(decide(trust, [Said(witness, "x")], confidence=confidence), Accept)


def rows(trust):
    return [
        {key: dataclasses.asdict(row) for key, row in table.items()}
        for table in (trust.scopes, trust.records)
    ]


def test_trust_is_earned_per_agent_version_and_capability():
    trust = seasoned(A, B)
    assert stands_alone(trust, A, 0.999)
    assert not stands_alone(trust, C, 0.51)
    assert not stands_alone(trust, A._replace(version="2"), 0.51)
    assert trust.reliability("other", A).low == 0


def test_a_lone_unchecked_answer_earns_nothing():
    assert mean(seasoned(A), A) == mean(Trust(), A)


def test_agents_of_one_owner_do_not_vouch_for_each_other():
    assert not stands_alone(seasoned(A, B._replace(owner=A.owner)), A, 0.51)


def test_a_common_label_gives_a_newcomer_no_trust():
    trust = Trust()
    for number in range(400):
        trust.learn(CAP, agreeing("no" if number % 50 else "yes", A, B))
    assert decide(trust, [Said(C, "no")], [A], confidence=0.9) == Ask(A)


def test_a_trusted_agent_that_is_shown_wrong_is_caught_and_can_earn_its_way_back():
    trust = seasoned(A, B, C)
    assert trust.learn(CAP, [Said(A, "lie"), *agreeing("true", B, C)]) == [A]
    assert not stands_alone(trust, A, 0.51)
    assert stands_alone(trust, B)
    assert not stands_alone(seasoned(A, B, tasks=30, trust=trust), A)
    assert stands_alone(seasoned(A, B, tasks=600, trust=trust), A, 0.999)


def test_known_answers_that_owners_contradict_are_slips_until_there_are_too_many():
    trust = seasoned(A, B)
    caught = [trust.learn(CAP, agreeing("lie", A, B), "true") for _ in range(3)]
    assert caught == [[], [], [A, B]]


def test_a_slip_in_one_label_of_thirty_costs_no_trust():
    trust = seasoned(A, B, C)
    for number in range(300):
        trust.learn(
            CAP, agreeing(f"out-{number}", A, B, C), f"out-{number}" + "?" * (number % 30 == 0)
        )
    assert stands_alone(trust, A, 0.999)


def test_a_newcomer_that_won_the_auction_has_no_voice_while_others_can_be_drawn():
    def decision(available):
        said, policy = agreeing("x", A, B, C), Verify(confidence=0.99)
        return Trust().decide(CAP, said, available, policy, Random(0), auctioned=True)

    assert decision([D]) == Ask(D)
    assert isinstance(decision([]), Accept)


def test_an_even_split_catches_nobody():
    assert seasoned(A, B).learn(CAP, [Said(A, "x"), Said(B, "y")]) == []


def test_the_ordinary_error_of_a_fallible_agent_is_no_catch():
    trust = Trust()
    for number in range(1, 301):
        label = str(number)
        assert trust.learn(CAP, [Said(A, label if number % 10 else "slip")], label) == []
    low, high = trust.reliability(CAP, A)[1:]
    assert 0.85 < low < 0.9 < high < 0.95


def test_a_rejection_by_review_ends_trust_too():
    trust = seasoned(A, B)
    trust.note(CAP, A, False)
    assert not stands_alone(trust, A, 0.51)


@pytest.mark.parametrize("change", ["agent", "version"])
def test_a_new_name_or_version_does_not_wash_a_bad_record(change):
    trust = Trust()
    for number in range(20):
        trust.learn(CAP, [Said(A, "lie")], str(number))
    for number in range(10):
        trust.learn(CAP, agreeing("ok", A._replace(**{change: f"new-{number}"}), B))
    disguised = A._replace(**{change: "newest"})
    assert mean(trust, disguised) < 0.3
    assert trust.weight(CAP, disguised) == 0.1
    assert trust.weight(CAP, D) == 1


def test_a_turn_for_the_worse_shows_through_a_long_record():
    trust = Trust()
    for number in range(5000):
        trust.note(CAP, A, number % 10 > 0)
    for number in range(500):
        trust.note(CAP, A, number % 2 > 0)
    assert 0.55 < mean(trust, A) < 0.7


def test_known_answers_outweigh_a_majority_that_is_mostly_wrong():
    trust, random = Trust(), Random(1)
    for number in range(300):
        truth, lie = random.sample(["yes", "no"], 2)
        herd = agreeing(lie if random.random() < 0.6 else truth, B, C, D)
        trust.learn(CAP, [Said(A, truth), *herd], None if number % 5 else truth)
    assert decide(trust, [Said(A, "yes"), *agreeing("no", B, C, D)]).label == "yes"


def test_an_agent_is_believed_by_how_it_errs():
    trust = Trust()
    for number in range(300):
        truth = "yes" if number % 2 else "no"
        trust.learn(CAP, [Said(A, "no" if number % 4 == 1 else truth)], truth)
    assert decide(trust, [Said(A, "yes")]).confidence > 0.95
    assert decide(trust, [Said(A, "no")]).confidence < 0.75


def test_one_family_counts_as_more_than_one_and_less_than_its_number():
    kin = [witness._replace(family="line") for witness in (A, B, C)]
    one, family, strangers = (
        decide(Trust(), agreeing("x", *witnesses)).confidence for witnesses in ([A], kin, [A, B, C])
    )
    assert one < family < 0.99 < strangers


def test_the_draw_prefers_good_records_and_other_families_but_excludes_nobody():
    def drawn(trust, executor, available):
        said = [Said(executor, "x")]
        return [decide(trust, said, available, seed=seed).witness for seed in range(500)]

    sibling = B._replace(family="line")
    assert 0 < drawn(Trust(), A._replace(family="line"), [sibling, C]).count(sibling) < 100
    assert 0 < drawn(seasoned(A, B), D, [B, C]).count(C) < 100


def test_an_audit_asks_another_owner_and_is_never_ruled_out():
    trust, random = seasoned(A, B, tasks=2000), Random(0)
    colleague = C._replace(owner=A.owner)
    assert decide(trust, [Said(A, "x")], [colleague, B], audit=True) == Ask(B)
    assert isinstance(decide(trust, agreeing("x", A, B), [D], audit=True), Accept)
    assert 60 < sum(trust.wants_audit(CAP, A, random) for _ in range(2000)) < 140


def test_the_cap_on_verifiers_ends_a_task_with_its_best_answer():
    decision = decide(Trust(), [Said(A, "x"), *agreeing("y", B, C)], [D], max_verifiers=2)
    assert isinstance(decision, OutOfReach)
    assert decision.label == "y"


def test_a_recheck_counts_no_answer_twice_but_catches_a_lone_lie():
    trust = seasoned(A, B, C)
    before = trust.reliability(CAP, A)
    trust.relearn(CAP, agreeing("x", A, B, C), 2)
    assert trust.reliability(CAP, A) == before
    assert trust.relearn(CAP, [Said(A, "lie"), *agreeing("true", B, C)], 1) == [A]


@pytest.mark.parametrize("labels", [2, 5, 30, 10**9])
def test_three_honest_agents_are_never_disputed_and_come_to_cost_one_run(labels):
    trust, random, runs = Trust(), Random(labels), []
    for number in range(900):
        label = str(random.randrange(labels))
        said = [Said(random.choice([A, B, C]), label)]
        audit = trust.wants_audit(CAP, said[0].witness, random)
        while isinstance(step := decide(trust, said, [A, B, C], seed=number, audit=audit), Ask):
            said.append(Said(step.witness, label))
        assert isinstance(step, Accept)
        trust.learn(CAP, said)
        runs.append(len(said))
    assert sum(runs[-300:]) / 300 < 1.2


def test_memory_is_bounded_whatever_the_labels_and_versions():
    trust = Trust()
    for number in range(3000):
        trust.learn(CAP, agreeing(str(number // 3), A._replace(version=str(number // 100)), B))
    assert len(trust.scopes[CAP].labels) <= MAX_LABELS
    assert len(trust.records) == 5
    assert len(repr(rows(trust))) < 10_000


labels = st.sampled_from(["yes", "no", "maybe"]) | st.text(max_size=2)
witnesses = st.sampled_from([A, B, C._replace(family="f"), D._replace(family="f")])
answers = st.dictionaries(witnesses, labels, min_size=1).map(
    lambda by_witness: [Said(*pair) for pair in by_witness.items()]
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(answers, st.none() | labels), max_size=12), st.integers(1, 8), answers)
def test_any_history_gives_sound_decisions_that_change_nothing_and_survive_a_restart(
    history, repeats, said
):
    trust, restarted = Trust(), Trust()
    for earlier, truth in history * repeats:
        trust.learn(CAP, earlier, truth)
        for name in ("scopes", "records"):
            table = getattr(trust, name)
            getattr(restarted, name).update(
                {key: dataclasses.asdict(row) for key, row in table.written.items()}
            )
            table.written = {}
    for table in (restarted.scopes, restarted.records):
        table.update({k: TypeAdapter(table.row_type).validate_python(v) for k, v in table.items()})
    restarted.restore()

    before = rows(trust)
    decision = decide(trust, said)
    assert decision.label in {one.label for one in said}
    assert 0 <= decision.confidence < 1
    assert isinstance(decision, Accept) == (decision.confidence >= 0.99)
    assert decision == decide(restarted, said)
    for witness in (A, A._replace(version="2")):
        found = trust.reliability(CAP, witness)
        assert found == restarted.reliability(CAP, witness)
        assert 0 <= found.low <= found.mean <= found.high <= 1
        assert 0.1 <= trust.weight(CAP, witness) <= 1
    assert rows(trust) == before


def test_the_trusted_are_not_checked_by_the_trusted_alone():
    trust = seasoned(A, B)
    steps = [decide(trust, [Said(A, "x")], [B, C], seed=seed, audit=True) for seed in range(200)]
    assert 70 < steps.count(Ask(C)) < 130


def test_an_agent_whose_trust_wore_away_is_still_caught_once():
    trust = seasoned(A, B, C, D)
    for number in range(4):
        assert trust.learn(CAP, [Said(A, f"x{number}"), Said(D, f"y{number}")]) == []
    assert mean(trust, A) < 0.99
    assert trust.learn(CAP, [Said(A, "lie")], "true") == [A]
    assert trust.learn(CAP, [Said(A, "lie")], "true") == []
