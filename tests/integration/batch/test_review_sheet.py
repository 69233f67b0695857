"""Disputes go out as a sheet, and come back as decisions."""

import csv

import pytest
from support.shortcuts import agent_of

from bidproof.errors import Invalid


class Sheet:
    def __init__(self, path):
        self.path = path

    def read(self):
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            first = file.readline()
            file.seek(0)
            return list(csv.DictReader(file, delimiter=";" if ";" in first else ","))

    def save(self, rows, delimiter=",", encoding="utf-8"):
        with self.path.open("w", encoding=encoding, newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
            writer.writeheader()
            writer.writerows(rows)

    def fill(self, *entries, **saved_as):
        rows = self.read()
        for row, (choice, own) in zip(rows, entries, strict=False):
            row |= {"your choice": choice, "your own answer": own}
        self.save(rows, **saved_as)
        return rows


@pytest.fixture
def sheet(tmp_path):
    return Sheet(tmp_path / "review.csv")


@pytest.fixture
async def disputed(batches, sheet):
    await batches.hire("ann", "bob", "cy", wrong=["x", "y", "z"])
    return await batches.run(["x", "fine", "y", "z"], review_sheet=sheet.path)


async def test_choices_and_own_answers_settle_their_rows(batches, sheet, disputed):
    assert [row["input"] for row in sheet.read()] == ["x", "y", "z"]
    assert "review.csv" in disputed.said
    rows = sheet.fill((" Answer 2", ""), ("", "007"), ("FAIL", ""))
    sheet.save(rows[::-1], delimiter=";")

    ran = await batches.run(review_sheet=sheet.path)

    assert ran.column("output") == [rows[0]["answer 2"], "fine", "007", None]
    assert ran.column("status") == ["accepted", "accepted", "accepted", "failed"]
    assert ran.calls == {}
    assert "3 disputes settled" in ran.said
    assert "review.csv" not in (await batches.run(review_sheet=sheet.path)).said


async def test_a_sheet_may_be_done_in_parts_and_keeps_its_notes(batches, sheet, disputed):
    sheet.save([row | {"note": "=ask"} for row in sheet.fill(("", "-ve"))])

    ran = await batches.run(review_sheet=sheet.path)

    assert ran.column("status") == ["accepted", "accepted", "disputed", "disputed"]
    assert [row["note"] for row in sheet.read()] == ["'=ask"] * 3
    again = await batches.run(review_sheet=sheet.path)
    assert again.column("output")[0] == "-ve"
    assert "not used" not in again.said


async def test_what_was_filled_in_outlives_an_edit_of_the_agents(batches, sheet, disputed):
    sheet.fill(("", "mine"))
    await batches.hire("ann", "bob", "cy", prompt="new {}", wrong=["z"])

    ran = await batches.run(review_sheet=sheet.path)

    assert ran.column("output") == ["mine", "new fine", "new y", None]
    assert sorted(row["input"] for row in sheet.read()) == ["x", "z"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (("4", ""), "line 3: 'your choice' is '4', but must be one of 1, 2, 3, retry, fail"),
        (("1", "mine"), "line 3: fill in .* not both"),
    ],
)
async def test_one_bad_row_settles_none(batches, sheet, disputed, entry, message):
    sheet.fill(("1", ""), entry)
    before = sheet.path.read_bytes()

    with pytest.raises(Invalid, match=message):
        await batches.run(review_sheet=sheet.path)

    assert sheet.path.read_bytes() == before
    assert (await batches.run()).column("status").count("disputed") == 3


async def test_a_row_that_shows_other_answers_is_refused(batches, sheet, disputed):
    rows = sheet.fill(("1", ""))
    rows[0]["review key"] = rows[0]["review key"][:-8] + "0" * 8
    sheet.save(rows)

    with pytest.raises(Invalid, match="from another market"):
        await batches.run(review_sheet=sheet.path)


async def test_a_sheet_in_another_encoding_says_how_to_save_it(batches, sheet, disputed):
    sheet.fill(("", "café"), encoding="cp1252")

    with pytest.raises(Invalid, match="save it as CSV in UTF-8"):
        await batches.run(review_sheet=sheet.path)


async def test_a_changed_mind_is_told_and_overrules_nothing(batches, sheet, disputed):
    sheet.fill(("", "first"))
    await batches.run(review_sheet=sheet.path)
    sheet.fill(("", "second"))

    ran = await batches.run(review_sheet=sheet.path)

    assert ran.column("output")[0] == "first"
    assert "1 filled-in row not used, first at line 2" in ran.said


async def test_another_file_is_never_overwritten(batches, sheet):
    sheet.path.write_text("name,age\nAnn,3\n")

    with pytest.raises(Invalid, match="not a review sheet"):
        await batches.run(["x"], review_sheet=sheet.path)

    assert sheet.path.read_text() == "name,age\nAnn,3\n"


async def test_a_lone_field_is_shown_and_typed_bare_and_must_meet_the_schema(
    batches, market, sheet
):
    for number in range(3):
        await market.add_agent(agent_of(lambda job, number=number: {"stars": number}))
    schema = {"properties": {"stars": {"type": "integer", "maximum": 5}}}
    options = {"review_sheet": sheet.path, "output_schema": schema}
    await batches.run(["x"], **options)
    (row,) = sheet.fill(("", "6"))
    assert sorted(row[f"answer {n}"] for n in "123") == ["0", "1", "2"]

    with pytest.raises(Invalid, match="line 2: the output fails output_schema"):
        await batches.run(**options)

    sheet.fill(("", "5"))
    assert (await batches.run(**options)).column("output") == [{"stars": 5}]


async def test_only_the_compared_field_is_typed(batches, market, sheet):
    for label in "abc":
        await market.add_agent(agent_of(lambda job, label=label: {"why": "so", "label": label}))
    options = {
        "review_sheet": sheet.path,
        "output_schema": {"required": ["why", "label"]},
        "verify": {"compare": {"only": ["/label"]}},
    }
    await batches.run(["x"], **options)
    (row,) = sheet.fill(("", "12"))
    assert row["answer 1 in full"] == f'{{"why": "so", "label": "{row["answer 1"]}"}}'

    assert (await batches.run(**options)).column("output") == [{"why": "", "label": "12"}]
