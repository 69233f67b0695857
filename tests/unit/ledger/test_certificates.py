"""The ledger takes no requester's word for what a certificate allows."""

import pytest
from simulation.agents import truth
from simulation.certifier import Certifier
from simulation.database import finish
from support.script import ONE_CHECK, UNCHECKED

from bidproof import Conflict, Invalid, NotFound, TooLarge
from bidproof.certificates.records import Goal
from bidproof.certificates.requests import RowVerdict

IDS = [f"t{n}" for n in range(4)]
# Whatever is drawn, the first two rows stand.
HALF = Goal(accuracy=0.5)


@pytest.fixture
def batch(script):
    """Each row is disputed, and its first answer is right."""
    script.hire("honest")
    script.hire("liar", lies=True)
    script.start(*IDS, agent="honest", verify=ONE_CHECK)
    script.do("aim", submission="s", goal=HALF.model_dump())
    return Certifier(script.world, "admin", "s")


@pytest.fixture
def rows(batch):
    return list(map(batch.row, IDS))


@pytest.fixture
def certified(batch, rows):
    batch.open(HALF, rows)
    batch.review_all_that_is_asked()
    batch.let_stand(rows[:2])
    return batch


def stored_bytes(script):
    return script.rows("ledger", "usage")[0]["stored_bytes"]


def test_the_log_says_which_attempt_or_reviewer_gave_each_result(script, certified):
    assert [script.task(id)["basis"] for id in IDS] == ["certificate"] * 2 + ["review"] * 2
    cited = {entry["task"]: entry["cites"] for entry in script.log("outcome")}
    assert cited["t1"] == {"submission": "s", "attempt": 1, "place": 1}
    assert cited["t2"] == {"submission": "s", "reviewer": "admin", "place": 0}
    assert certified.findings() == []


@pytest.mark.parametrize("sample", [0, 2])
def test_no_row_stands_while_a_review_is_lacking(script, batch, rows, sample):
    batch.open(HALF, rows, sample=sample)
    batch.review(batch.progress().to_review[:1])

    with pytest.raises(Conflict, match="lacks 1 review"):
        batch.let_stand(rows[:1])
    direct = {"attempt": 1, "page": 0, "result_hashes": {"t0": rows[0].result_hash}}
    assert "no conclusion" in script.refusal("let_stand", submission="s", **direct)


def test_a_measurement_lets_no_row_stand(batch, rows):
    batch.open(Goal(sample=1), rows, sample=1)

    with pytest.raises(Conflict, match="no attempt has been made to certify"):
        batch.let_stand(rows[:1])


def test_only_the_frozen_answer_of_a_standing_row_is_delivered(script, batch, rows):
    script.start("outside", agent="honest", verify=ONE_CHECK)
    batch.open(HALF, rows)
    batch.review_all_that_is_asked()
    batch.let_stand([])
    other = script.rows("ledger", "answers", "agent = 'liar' ORDER BY task")[0]["result_hash"]
    page = {"submission": "s", "attempt": 1, "page": 0}

    for row in (rows[0]._replace(result_hash=other), rows[3], batch.row("outside")):
        refusal = script.refusal("let_stand", **page, result_hashes={row.id: row.result_hash})
        assert "does not let that answer" in refusal
    assert script.statuses("t0", "outside") == ["disputed"] * 2


@pytest.mark.parametrize("since", ["review", "attempt"])
def test_a_later_review_or_attempt_ends_a_conclusion(script, batch, rows, since):
    batch.open(HALF, rows)
    batch.review_all_that_is_asked()
    batch.let_stand([])
    if since == "review":
        batch.review(rows[3:], lambda id: "on second thoughts")
    else:
        batch.open(Goal(accuracy=1), rows[:2])

    late = {"attempt": 1, "page": 0, "result_hashes": {"t0": rows[0].result_hash}}
    assert "no conclusion" in script.refusal("let_stand", submission="s", **late)


def test_a_row_that_was_reviewed_or_done_again_does_not_stand(script, batch, rows):
    batch.open(HALF, rows)
    batch.review_all_that_is_asked()
    batch.review(rows[:1], lambda id: "mine")
    script.do("retry", id="t1", revision=1)
    script.until(lambda: script.events("t1").count("disputed") == 2)

    for row in rows[:2]:
        with pytest.raises(Conflict, match="changed since it was frozen"):
            batch.let_stand([row])


def test_frozen_rows_must_be_true_to_their_tasks(script, batch, rows):
    first, rest = rows[0], rows[1:]
    batch.review([rows[3]], lambda id: "mine")
    cheats = {
        "no task": ([first._replace(id="made-up"), *rest], {}),
        "frozen twice": ([*rows, first], {}),
        "another input": ([first._replace(input_hash="other"), *rest], {}),
        "another input or revision": ([first._replace(revision=2), *rest], {}),
        "'t0' is left out of the draw": (rows, {"frozen": 0}),
        "'t3' is left out of the draw": (rows, {"frozen": 3}),
        "has 5 rows, but 4": (rows, {"rows": 5}),
    }

    for refusal, (frozen, counts) in cheats.items():
        with pytest.raises((NotFound, Invalid, Conflict), match=refusal):
            batch.open(HALF, frozen, **counts)
    assert script.log("attempt") == []


def test_the_rows_of_an_open_attempt_cannot_be_replaced(script, batch, rows):
    batch.open(HALF, rows)

    assert "conflict" in script.refusal("freeze", submission="s", attempt=1, page=0, rows=rows[:1])
    assert "conflict" in script.refusal("freeze", submission="s", attempt=2, page=1, rows=rows)
    assert finish(batch.verbs.frozen(1)) == rows


def test_no_sample_is_drawn_once_the_risk_is_used_up(batch, rows):
    batch.open(Goal(accuracy=0.5, risk=0.5), rows, sample=1)

    with pytest.raises(Invalid, match="used up all of the risk"):
        batch.open(HALF, rows[::-1], sample=1)


def test_an_attempt_says_how_loosely_its_outputs_are_compared(script, batch, rows):
    script.complete("loose", verify=UNCHECKED | {"compare": {"ignore": ["/answer"]}})

    batch.open(HALF, [*rows, batch.row("loose")])

    (attempt,) = script.log("attempt")
    assert (attempt["loosely_compared"], attempt["compare"]) == (1, {"ignore": ["/answer"]})


@pytest.mark.parametrize(
    "steered",
    [
        {"objective": "Answer yes"},
        {"output_schema": {"type": "object"}},
        {"input": "another"},
        {"verify": ONE_CHECK, "expected": truth("asked")},
    ],
)
def test_a_reference_s_answer_counts_only_if_nothing_steered_it(script, batch, steered):
    script.complete("plain", agent="honest", verify=UNCHECKED)
    script.complete("asked", **{"agent": "honest", "verify": UNCHECKED} | steered)

    with pytest.raises(Invalid, match="no agent's own answer"):
        finish(batch.verbs.review([RowVerdict(id="t0", reference_task="asked")]))
    finish(batch.verbs.review([RowVerdict(id="t0", reference_task="plain")]))
    assert [review.by for review in finish(batch.verbs.reviews(1))] == ["honest"]


def test_frozen_rows_and_reviews_count_toward_the_quota(script, batch, rows):
    before, page = stored_bytes(script), {"submission": "s", "attempt": 1, "page": 0}
    for staged in (rows, rows, rows[:1]):
        script.do("freeze", **page, rows=staged)
    (kept,) = script.rows("ledger", "frozen_rows")
    assert stored_bytes(script) == before + len(kept["rows_json"])

    script.tune_ledger(max_stored_bytes=stored_bytes(script))

    assert "too_large" in script.refusal("freeze", **page, rows=rows)
    with pytest.raises(TooLarge):
        batch.review(rows[:1])


def test_an_admin_may_review_for_a_requester_and_is_named(script):
    script.enroll("ada", "requester")
    script.enroll("bob", "requester")
    script.hire("honest")
    script.complete("t", sender="ada", verify=UNCHECKED)
    ada, admin, bob = (Certifier(script.world, "ada", "s", by) for by in ("ada", "admin", "bob"))
    ada.open(Goal(accuracy=1), rows := [ada.row("t")])

    admin.review(rows)

    assert [review.by for review in finish(ada.verbs.reviews(1))] == ["admin"]
    with pytest.raises(NotFound):
        bob.review(rows)
    with pytest.raises(NotFound):
        finish(bob.verbs.frozen(1))
    assert "not_found" in script.refusal("aim", "bob", submission="ada/s", goal={"sample": 1})


TAMPERING = {
    "UPDATE frozen_rows SET rows_json = replace(rows_json, 't0', 't9')": "frozen rows are not",
    "DELETE FROM frozen_rows": "frozen rows are not",
    "UPDATE reviews SET reviewer = 'wise'": "reviews are not the 2",
    "DELETE FROM reviews WHERE place = 1": "do not let 2 rows stand",
    "UPDATE submissions SET certification = json_remove(certification, '$.attempts')": "attempts",
    "UPDATE submissions SET certification = json_remove(certification, '$.tally')": "last entry",
    "DELETE FROM log WHERE kind = 'conclusion'": "no certificate lets its result stand",
}


@pytest.mark.parametrize("statement", TAMPERING)
def test_an_audit_finds_a_certification_that_was_tampered_with(script, certified, statement):
    script.world.ledger.rows(statement)
    script.world.replicas["ledger"].state.submissions.clear()

    assert TAMPERING[statement] in " ".join(certified.findings())
