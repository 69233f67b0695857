"""A batch is certified or measured, by a reference agent or by a person."""

import csv
import json
from collections import Counter

import pytest
from support import quiz
from support.batches import Batches
from support.shortcuts import agent_of

from bidproof import Conflict, Invalid, check_certificate, check_receipt
from bidproof.batch.certify.certifier import Certifier
from bidproof.batch.certify.standing import Standing
from bidproof.batch.report import report_of
from bidproof.certificates.records import Attempt, Goal
from bidproof.certificates.requests import RowVerdict

ROWS = quiz.rows(60)
BY_WISE = {"accuracy": 0.9, "reference": "wise"}


@pytest.fixture
async def four(batches):
    await quiz.hire(batches, "a", "b", "c", "wise")
    return batches


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


async def attempts(market, name):
    kept = await market.client.rows.certification(name).get()
    return [Attempt.from_json(logged.entry) for logged in kept.attempts]


async def test_a_reference_certifies_a_file_that_an_outsider_can_check(four, market, tmp_path):
    out, proof = tmp_path / "out.csv", tmp_path / "out.certificate.json"
    ran = await four.run(ROWS, **BY_WISE, out=out)

    assert set(ran.column("status")) == {"accepted"}
    assert "Certified: at least 90% of the 60 rows" in ran.said
    assert ran.calls["wise"] == ran.column("basis").count("review")
    assert f"{60 - ran.calls['wise']} stand unreviewed" in ran.said
    assert "wise" not in {name for row in ran.rows for name in row["verifiers"]}
    assert ran.submission.counts["accepted"] == 60
    assert (await market.client.log.audit()).findings == []
    key = await market.client.log.key()
    for row in {row["basis"]: row for row in ran.rows}.values():
        assert check_receipt(await market.client.log.receipt(row["id"]), key).failures == []
    checked = check_certificate(proof.read_bytes(), key, out)
    assert (checked.failures, checked.claim.reviewed) == ([], {"wise": ran.calls["wise"]})

    for name in ("again.jsonl", "again.parquet"):
        again = await four.run(out=tmp_path / name)
        assert (again.calls, "Certified: " in again.said) == ({}, True)
        assert check_certificate(proof.read_bytes(), key, tmp_path / name).failures == []

    table = read(out)
    edits = {
        "does not cover 1 row": [table[0] | {"label": "other"}, *table[1:]],
        "does not cover 2 rows": [table[0] | {"n": "1"}, table[1] | {"n": "0"}, *table[2:]],
        "lack 1 certified row": table[1:],
        "does not cover 1 row of the results, first at line 62": [*table, table[0]],
    }
    for failure, edited in edits.items():
        save(tmp_path / "edited.csv", edited)
        (found,) = check_certificate(proof, key, tmp_path / "edited.csv").failures
        assert failure in found


async def test_no_part_of_a_certificate_can_be_changed_or_hidden(four, market, tmp_path):
    out = tmp_path / "out.csv"
    await four.run(ROWS, accuracy=0.8, reference="wise")
    ran = await four.run(**BY_WISE, out=out)
    first, second = await attempts(market, ran.submission.name)
    assert first.risk + second.risk < 0.05
    whole = json.loads(out.with_suffix(".certificate.json").read_text())
    key = await market.client.log.key()

    def failure(**changes):
        return " ".join(check_certificate(json.dumps(whole | changes), key, out).failures)

    last = whole["attempts"][1]
    bolder = last | {"entry": last["entry"].replace('"accuracy":0.9', '"accuracy":0.99')}
    changed = [whole["rows"][0] | {"output": {"label": "other"}}, *whole["rows"][1:]]
    assert failure() == ""
    assert "but it shows others" in failure(attempts=whole["attempts"][1:])
    assert "but it shows others" in failure(attempts=whole["attempts"][:1])
    assert "does not place an entry" in failure(attempts=[whole["attempts"][0], bolder])
    assert "reviews are not the" in failure(reviews=whole["reviews"][1:])
    assert "logged before the draw" in failure(frozen=whole["frozen"][::-1])
    assert "not as frozen or reviewed" in failure(rows=changed)
    assert "exactly the 60 rows" in failure(rows=whole["rows"][1:])


async def test_agents_that_all_lie_alike_get_nothing_certified_unseen(batches, market):
    await market.add_agents(agent_of(lambda job: {"label": "lie"}))
    await quiz.hire(batches, "wise")

    ran = await batches.run(ROWS, **BY_WISE)

    assert "Certified: " in ran.said
    assert quiz.wrong_rows(ran) <= 6
    assert (await market.client.log.audit()).findings == []


async def test_a_person_reviews_in_a_sheet_that_shows_no_lead(batches, market, tmp_path):
    await quiz.hire(batches, "a", "b", "c")
    sheet = tmp_path / "review.csv"
    ran = await batches.run(ROWS, accuracy=0.9)
    assert "Not certified yet: about" in ran.said
    with pytest.raises(Conflict, match="has no certificate"):
        await Certifier(market.client, ran.submission.name).certificate()

    for _ in range(10):
        ran = await batches.run(accuracy=0.9, review_sheet=sheet)
        if "Certified: " in ran.said:
            break
        rows = read(sheet)
        for row in rows:
            options = [row[f"answer {n}"] for n in "1234"]
            assert options == sorted(quiz.LABELS)
            row["your choice"] = 1 + options.index(quiz.truth({"n": int(row["n"])}))
        save(sheet, rows)

    assert "Certified: " in ran.said
    assert ran.column("basis").count("review") == len(read(sheet))
    assert [each async for each in market.client.decisions.all(status="open")] == []


async def test_what_is_filled_in_outlives_an_edit_of_the_agents(batches, tmp_path):
    await batches.hire("a", "b", "c")
    sheet = tmp_path / "review.csv"
    await batches.run(list(range(100, 130)), accuracy=0.9, review_sheet=sheet)
    filled = [row | {"your own answer": "mine"} for row in read(sheet)]
    save(sheet, filled)

    await batches.hire("a", "b", "c", prompt="{}!")
    ran = await batches.run(accuracy=0.9, review_sheet=sheet)

    assert ran.column("output").count("mine") == len(filled) > 0


async def test_a_change_voids_a_certificate_until_it_is_renewed(four, market):
    name = (await four.run(ROWS[:20], **BY_WISE)).submission.name

    ran = await four.run([*ROWS[:20], {"n": 500}], reference=None)

    assert "The certificate is void" in ran.said
    with pytest.raises(Conflict, match="void"):
        await Certifier(market.client, name).certificate()
    assert "Certified: at least 90% of the 21 rows" in (await four.run(**BY_WISE)).said
    assert len(await attempts(market, name)) == 2


async def test_a_sample_measures_the_results_and_each_agent_without_known_rows(four, market):
    rows = [row | {"known": {"label": quiz.truth(row)}} for row in ROWS[:10]] + ROWS[10:]
    options = {"sample": 50, "reference": "wise", "expected_column": "known"}
    ran = await four.run(rows, **options)

    measured = (await Certifier(market.client, ran.submission.name).look()).measurement
    assert (ran.calls["wise"], measured.known) == (50, 10)
    for agent in "abc":
        right = sum(quiz.answer(agent, row) == quiz.truth(row) for row in ROWS[10:])
        estimate = measured.agents[agent]
        assert (estimate.right, estimate.low) == (right, pytest.approx(right / 50))
    assert measured.coverage < 1
    assert (await four.run(**options)).calls == {}


async def test_failed_rows_get_the_reference_s_answer(batches, market):
    def fragile(job):
        return {"label": quiz.truth(job.input) if job.input["n"] else 1 / 0}

    await market.add_agents(agent_of(fragile))
    await quiz.hire(batches, "wise")

    ran = await batches.run(quiz.rows(3), **BY_WISE, max_rounds=1)

    assert (ran.rows[0]["output"], ran.rows[0]["basis"]) == ({"label": "billing"}, "review")
    assert (await market.client.log.audit()).findings == []


async def test_a_reference_that_fails_or_has_worked_certifies_nothing(batches, market):
    await quiz.hire(batches, "a", "b", "c")
    await market.add_agent(agent_of(lambda job: 1 / 0), "broken")

    ran = await batches.run(quiz.rows(3), accuracy=0.9, reference="broken")

    assert "Not certified yet: broken failed on 3 rows" in ran.said
    certifier = Certifier(market.client, ran.submission.name)
    await certifier.aim(Goal(accuracy=0.9, reference="a"))
    with pytest.raises(Invalid, match="a has worked on these rows"):
        await certifier.advance()
    with pytest.raises(Invalid, match="--reference is nobody, but the agents are"):
        await batches.run(accuracy=0.9, reference="nobody")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"accuracy": 95}, "must be a share, such as 0.95"),
        ({"accuracy": 0.9, "limit": 5}, "Leave out --limit"),
        ({"accuracy": 0}, "--accuracy"),
        ({"accuracy": 0.9, "sample": 5}, "either --accuracy"),
        ({"reference": "wise"}, "either --accuracy"),
    ],
)
def test_a_goal_that_makes_no_sense_is_refused(tmp_path, options, message):
    with pytest.raises(Invalid, match=message):
        Batches(None, tmp_path).read(ROWS, **options)


async def test_a_report_says_only_what_was_measured(four, market, tmp_path):
    page, data = tmp_path / "report.html", tmp_path / "report.json"
    named = {"submission": "<b>mine</b>", "reference": "wise", "sample": 10}
    ran = await four.run(ROWS[:15], report=page)
    assert "Accuracy not measured" in ran.said
    assert "Accuracy not measured" in page.read_text()

    ran = await four.run(ROWS[15:30], **named, report=data)
    await four.run(**named, report=page)

    report = json.loads(data.read_text())
    assert report["by_basis"] == Counter(row["basis"] or row["status"] for row in ran.rows)
    assert (report["certified"], report["measured"]["best_answers"]["sample"]) == (None, 10)
    assert (await report_of(market.client, "<b>mine</b>")).model_dump(mode="json") == report
    assert "<h1>&lt;b&gt;mine&lt;/b&gt;</h1>" in page.read_text()
    assert str(ran.submission.runs) in page.read_text()


async def test_agents_that_earned_trust_and_share_a_blind_spot_are_certified_truly(batches, market):
    def blind(job):
        return {"label": quiz.truth(job.input) if job.input["n"] % 5 else "lie"}

    await market.add_agents(agent_of(blind))
    await quiz.hire(batches, "wise")

    ran = await batches.run(quiz.rows(120), **BY_WISE, risk=0.001, verify={"confidence": 0.9})

    assert "Certified: " in ran.said
    assert quiz.wrong_rows(ran) <= 12
    assert (await market.client.log.audit()).findings == []


async def test_a_budget_stops_the_reference_and_a_higher_one_resumes_it(four, market):
    rows = quiz.rows(20)
    stopped = await four.run(rows, **BY_WISE, limits={"budget": 1200})
    assert "Not certified yet" in stopped.said
    assert "budget" in stopped.said.partition("Not certified yet")[2]
    await market.kill_service("ledger")
    market.start_service("ledger")

    ran = await four.run(**BY_WISE, limits={"budget": None})

    assert "Certified: " in ran.said
    assert ran.submission.agents["wise"].runs == ran.column("basis").count("review")
    assert ran.submission.counts == {**dict.fromkeys(ran.submission.counts, 0), "accepted": 20}


async def test_a_later_correction_renews_the_certificate_with_no_new_draw(four, market, tmp_path):
    out, key = tmp_path / "out.csv", await market.client.log.key()
    ran = await four.run(ROWS, **BY_WISE, out=out)
    old = out.with_suffix(".certificate.json").read_bytes()
    row = next(row for row in ran.rows if row["basis"] == "consensus")
    certifier = Certifier(market.client, ran.submission.name)

    await certifier.review([RowVerdict(id=row["id"], output={"label": "mine"})])
    await four.run(out=out)

    task = await market.client.get(row["id"])
    assert (task.revision, task.basis, task.cost) == (2, "review", row["cost"])
    assert not check_certificate(old, key, out)
    checked = check_certificate(out.with_suffix(".certificate.json").read_bytes(), key, out)
    assert (checked.claim.attempts, checked.claim.reviewed["admin"]) == (1, 1)


def test_a_lower_goal_that_was_set_meanwhile_does_not_meet_the_first():
    reached = Standing(Goal(accuracy=0.8), claim=object())

    assert reached.meets(Goal(accuracy=0.8))
    assert not reached.meets(Goal(accuracy=0.95))


def test_rows_that_repeat_an_id_are_not_certified(tmp_path):
    with pytest.raises(Invalid, match="repeat the id"):
        Batches(None, tmp_path).read([{"key": "a"}, {"key": "a"}], id_column="key", accuracy=0.9)


async def test_a_known_answer_of_another_shape_is_not_delivered(four):
    rows = [{"n": 0, "known": "billing"}]
    (row,) = (await four.run(rows, expected_column="known")).rows
    assert (row["status"], row["output"]) == ("failed", None)
    assert '"only": ["/label"]' in row["error"]["message"]

    ran = await four.run(expected_column="known", verify={"compare": {"only": ["/label"]}})
    assert ran.column("output") == [{"label": "billing"}]
