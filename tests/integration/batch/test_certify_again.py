"""Certificates of batches that were reused, relabelled, or reviewed by a faulty reference."""

import csv

import pytest
from support import quiz

from bidproof import Agent
from bidproof.batch.ledger_results import write_results
from bidproof.batch.report import report_of

ROWS = quiz.rows(24)
BY_WISE = {"accuracy": 0.8, "reference": "wise"}


@pytest.fixture
async def three(batches):
    await quiz.hire(batches, "a", "b", "c")
    return batches


async def hire_wise(market, refuses=(), says=None):
    agent = Agent()

    @agent.handler("work", slots=8)
    def work(job):
        if job.input["n"] in refuses:
            raise ValueError("filtered")
        return says or {"label": quiz.truth(job.input)}

    return await market.add_agent(agent, "wise")


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


async def test_a_named_submission_has_the_rows_that_it_reused_too(batches, market):
    await batches.hire("a", "b", "c")
    await batches.run([1, 2], submission="first")
    await batches.run([1, 2, 3], submission="all")
    await batches.run([4], submission="all")
    await market.client.submit(capability="work", input=5, submission="all")
    await batches.hire("a", "b", "c", prompt="{}!")
    await batches.run([1], submission="all")

    assert (await report_of(market.client, "all")).rows == 5


async def test_a_new_known_answer_overrules_a_review_and_stays_in_the_file(three, market, tmp_path):
    await hire_wise(market)
    ran = await three.run(ROWS, **BY_WISE)
    reviewed = ran.column("basis").index("review")
    mine = {"label": "legal"}

    labelled = [row | {"gold": mine} if row["n"] == reviewed else row for row in ROWS]
    ran = await three.run(labelled, expected_column="gold", **BY_WISE)
    await write_results(market.client, ran.submission.name, str(tmp_path / "out.csv"))

    assert (ran.rows[reviewed]["output"], ran.rows[reviewed]["basis"]) == (mine, "known")
    assert "at odds" not in ran.said
    cells = [row["gold"] for row in read(tmp_path / "out.csv")]
    assert cells == ['{"label": "legal"}' * (n == reviewed) for n in range(len(ROWS))]


async def test_an_apology_is_no_review(three, market):
    await hire_wise(market, says="Sorry, I cannot help")

    ran = await three.run(ROWS, **BY_WISE)

    assert "Not certified yet: wise failed on" in ran.said
    assert "review" not in ran.column("basis")


async def test_a_reference_that_was_mended_reviews_again(three, market):
    broken = await hire_wise(market, says={"label": "bug"})
    await three.run(ROWS, **BY_WISE)
    await broken.stop()
    await hire_wise(market)

    ran = await three.run(**BY_WISE)

    assert "wise has changed, so it reviews" in ran.said and "Certified: " in ran.said
    reviewed = [row for row in ran.rows if row["basis"] == "review"]
    assert reviewed and all(r["output"] == {"label": quiz.truth(r["input"])} for r in reviewed)


async def test_a_person_stands_in_on_the_rows_that_the_reference_refuses(three, market, tmp_path):
    await hire_wise(market, refuses=range(0, 24, 2))
    sheet = tmp_path / "review.csv"

    for _ in range(8):
        ran = await three.run(ROWS, review_sheet=sheet, max_rounds=1, **BY_WISE)
        if "Certified: " in ran.said:
            break
        rows = [r | {"your choice": quiz.truth({"n": int(r["n"])}).upper()} for r in read(sheet)]
        with sheet.open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])

    assert "Certified: " in ran.said
    assert {int(row["n"]) % 2 for row in read(sheet)} == {0}


async def test_a_measurement_does_not_hide_a_certificate(three, market):
    await hire_wise(market)
    await three.run(ROWS, **BY_WISE)
    ran = await three.run(sample=2, reference="wise")

    report = await report_of(market.client, ran.submission.name)

    assert report.certified and report.measured
