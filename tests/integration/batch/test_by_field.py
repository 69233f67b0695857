"""Records are voted on field by field, from the vote to the receipt and the certificate."""

import csv
import json

import pytest
from support.shortcuts import agent_of

from bidproof import Agent, CannotDo, Invalid, check_receipt
from bidproof.batch.report import report_of

BY_FIELD = {"compare": {"by_field": True, "unordered": ["/tags"]}, "on_tie": "majority"}
ERRS_IN = {"a": "vendor", "b": "date", "c": "total"}


def truth(n):
    return {"vendor": f"V{n}", "date": f"day {n}", "total": n, "tax": 1, "tags": ["x", "y"]}


def answer(agent, row):
    record = truth(row["n"])
    if agent in ERRS_IN:
        record[ERRS_IN[agent]] = f"{agent}'s slip"
        record |= {field: ord(agent) for field in row.get("hard", "").split()}
        record["tags"].sort(reverse=agent == "b")
    return dict.fromkeys(record, "junk") if agent == "junk" else record


async def hire(market, *names):
    for name in names:
        agent = Agent()
        price = 1 if name == "junk" else 10
        agent.handler("work", price=price, slots=8)(lambda job: answer(job.agent, job.input))
        await market.add_agent(agent, name)


@pytest.fixture
async def three(batches, market):
    await hire(market, *ERRS_IN)
    return batches


def is_right(row):
    return row["output"] | {"tags": sorted(row["output"]["tags"])} == truth(row["input"]["n"])


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])


async def checked(market, id):
    log = market.client.log
    return check_receipt(await log.receipt(id), await log.key())


async def test_records_are_assembled_paid_by_share_and_recomputed(three, market):
    ran = await three.run([{"n": n} for n in range(4)], verify=BY_FIELD, budget=120)

    assert all(map(is_right, ran.rows)) and set(ran.column("basis")) == {"majority"}
    assert {share.earned for share in ran.submission.agents.values()} == {4 * 8}
    assert [len(answers) for answers in ran.column("answers")] == [3] * 4
    fields = (await report_of(market.client, ran.submission.name)).fields.agreement
    assert (fields["/total"].agreement, fields["/tags"].agreement) == (pytest.approx(2 / 3), 1)
    receipt = await checked(market, ran.rows[0]["id"])
    assert (receipt.failures, receipt.not_recomputed) == ([], [])
    assert (await market.client.log.audit()).ok


async def test_a_cheap_agent_that_sends_junk_earns_nothing_and_is_marked(three, market):
    await hire(market, "junk", "wise", "wiser")

    ran = await three.run([{"n": n} for n in range(6)], verify=BY_FIELD)

    assert all(is_right(row) for row in ran.rows if row["status"] == "accepted")
    assert ran.submission.agents["junk"].earned == 0
    offers = {a.principal.name: a.capabilities["work"] for a in await market.client.agents()}
    assert [name for name, offer in offers.items() if offer.rejected] == ["junk"]


async def test_fields_on_which_all_differ_count_for_nobody(three, market):
    await three.run(
        [{"n": 1, "hard": "vendor date total tax"}],
        verify=BY_FIELD | {"compare": {"by_field": True, "ignore": ["/tags"]}},
    )

    offers = [agent.capabilities["work"] for agent in await market.client.agents()]
    assert {(offer.accepted, offer.rejected) for offer in offers} == {(0, 0)}


async def test_a_row_that_one_agent_cannot_do_is_disputed_on_the_fields_that_differ(
    batches, market
):
    def refuse(job):
        raise CannotDo("it is a scan")

    await hire(market, "a", "b")
    await market.add_agent(agent_of(refuse, price=20))

    ran = await batches.run([{"n": 1}], verify=BY_FIELD)

    assert ran.column("contested") == [["/vendor", "/date"]]


async def test_a_person_settles_the_contested_fields_alone_in_a_sheet(three, market, tmp_path):
    sheet, out = tmp_path / "review.csv", tmp_path / "out.csv"
    options = {"verify": BY_FIELD, "review_sheet": sheet, "out": out}
    await three.run([{"n": 5, "hard": "total tax"}], **options)

    (row,) = read(out)
    assert (row["vendor"], row["total"], row["contested"]) == ("V5", "", "/total /tax")
    total, tax = read(sheet)
    assert (total["field"], tax["field"]) == ("/total", "/tax")

    save(sheet, [total | {"your own answer": "5"}, tax])
    assert "fill in the rows of its other fields" in (await three.run(**options)).said
    save(sheet, [total | {"your own answer": "5"}, tax | {"your own answer": "1"}])
    ran = await three.run(**options)

    assert is_right(ran.rows[0]) and ran.column("basis") == ["decision"]
    assert ran.column("contested") == [["/total", "/tax"]]
    assert not (await market.client.get(ran.rows[0]["id"])).is_known
    assert ran.submission.agents["c"].earned == 6


async def test_a_response_gives_every_contested_field_and_no_other(three, market):
    await three.run(
        [{"n": 5, "hard": "tax"}], verify=BY_FIELD, review_sheet=three.file.parent / "r.csv"
    )
    decisions = market.client.decisions
    (summary,) = [each async for each in decisions.all(status="open")]
    assert (await decisions.get(summary.id)).dispute.leading_option_id is None

    with pytest.raises(Invalid, match="each of /tax"):
        await decisions.respond_and_accept(summary.id, expected_revision=1, fields={"/total": 1})
    done = await decisions.respond_and_accept(summary.id, expected_revision=1, fields={"/tax": 1})

    assert is_right({"input": {"n": 5}, "output": done.response.output})


async def test_fields_that_together_fail_the_schema_are_not_delivered(three):
    parts = {"vendor": {"const": "V1"}, "date": {"const": "day 1"}, "total": {"const": 1}}

    ran = await three.run([{"n": 1}], verify=BY_FIELD, output_schema={"not": {"properties": parts}})

    assert ran.column("status") == ["disputed"] and "together they fail" in ran.said


async def test_a_known_answer_settles_a_contested_field(three):
    rows = [{"n": 1, "gold": truth(1)}, {"n": 2, "hard": "tax", "gold": truth(2)}]

    ran = await three.run(rows, verify=BY_FIELD, expected_column="gold")

    assert all(map(is_right, ran.rows)) and ran.column("basis") == ["majority", "known"]


async def test_a_certificate_lets_assembled_records_stand(three, market):
    await hire(market, "wise")
    rows = [{"n": n, "hard": "tax" * (n < 2)} for n in range(40)]

    ran = await three.run(rows, verify=BY_FIELD, accuracy=0.8, reference="wise")

    assert "Certified: " in ran.said
    assert sum(map(is_right, ran.rows)) >= 38 and ran.column("basis").count("majority") >= 10


async def test_an_outvoted_part_that_is_not_compared_is_not_delivered(three, market, tmp_path):
    out = tmp_path / "out.jsonl"

    ran = await three.run([{"n": 3}], verify={"compare": {"only": ["/tax"]}}, out=out)

    assert is_right(ran.rows[0]) and "Nobody voted on /vendor" in ran.said
    assert json.loads(out.read_text())["unverified"] == ["/vendor", "/date", "/total", "/tags"]
    assert {share.earned for share in ran.submission.agents.values()} == {10}
    receipt = await checked(market, ran.rows[0]["id"])
    assert (receipt.failures, receipt.not_recomputed) == ([], [])
