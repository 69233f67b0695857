"""A person certifies or measures a batch in the console."""

import html
import re

import httpx2 as httpx
import pytest
from support import quiz
from support.batches import Batches

from bidproof import check_certificate
from bidproof.batch.certify.certifier import Certifier
from bidproof.certificates.records import Goal
from bidproof.certificates.requests import RowVerdict
from bidproof.client.login import login_link

POLL = {"bidproof-refresh": "1"}


class Reviewer:
    def __init__(self, web, name, csrf):
        self.web, self.name, self.csrf = web, name, csrf

    async def get(self, path="", headers=None, **query):
        params = {"id": self.name} | query
        return await self.web.get(f"/console/batch{path}", params=params, headers=headers)

    async def post(self, path, **form):
        form = {"csrf": self.csrf} | form
        return await self.web.post(f"/console/batch{path}", params={"id": self.name}, data=form)

    async def answer(self, page, **form):
        if not form:
            options = re.findall(r'value="(\d)" data-key.*?<span>(\w+)<', page.text)
            form = {"option": {label: key for key, label in options}[quiz.truth(row_on(page))]}
        return await self.post("/review", row=key_on(page), **form)

    async def finish(self, page):
        while key_on(page):
            page = await self.answer(page)
        return page


def key_on(page):
    assert page.status_code == 200, page.text
    found = re.search(r'name="row" value="(\w+)"', page.text)
    return found and found[1]


def row_on(page):
    return {"n": int(re.search(r'"n": (\d+)', html.unescape(page.text))[1])}


@pytest.fixture
def batches(market, tmp_path):
    return Batches(market, tmp_path)


@pytest.fixture
async def person(market, batches):
    await quiz.hire(batches, "a", "b", "c")
    name = (await batches.run(quiz.rows(40))).submission.name
    link = await login_link(market.client, url := await market.start_gateway(), review=name)
    async with httpx.AsyncClient(base_url=url, follow_redirects=True, timeout=60) as web:
        page = await web.get(link)
        assert (page.url.path, page.url.params["id"]) == ("/console/batch/review", name)
        yield Reviewer(web, name, re.search(r'name="csrf" value="(\w+)"', page.text)[1])


@pytest.fixture
def loads(monkeypatch):
    counted, load = [], Certifier._load

    async def counting(self, *arguments):
        counted.append(self.submission)
        return await load(self, *arguments)

    monkeypatch.setattr(Certifier, "_load", counting)
    return counted


async def test_a_batch_is_certified_row_by_row_and_is_green_only_while_that_holds(
    person, market, batches, loads, tmp_path
):
    page = await person.get()
    assert "Accuracy not measured" in page.text and "--accuracy" not in page.text
    assert (loads, (await person.get("/certificate")).status_code) == ([], 409)
    for bad in ("0.95", "101", "nan", ""):
        assert (await person.post("/goal", kind="accuracy", accuracy=bad)).status_code == 400
    page = await person.post("/goal", kind="accuracy", accuracy="90")
    assert "to go for 90%" in page.text and "notice good" not in page.text

    page = await person.finish(await person.post("/advance"))
    assert "Certified: at least 90% of the 40 rows" in page.text
    proof = (await person.get("/certificate")).content
    results = tmp_path / "results.csv"
    results.write_bytes((await person.get("/results")).content)
    checked = check_certificate(proof, await market.client.log.key(), results)
    assert checked.failures == []

    assert (await person.get("/report", format="json")).json()["certified"]["rows"] == 40
    assert "attachment" in (await person.get("/report")).headers["content-disposition"]
    assert "notice good" in (await person.get()).text
    loads.clear()
    assert "notice good" in (await person.get(headers=POLL)).text
    assert loads == []

    # No count changes, and the batch is not told.
    ids = await market.client.rows.ids_of(person.name)
    await market.client.submit("work", submission="other")
    other = Certifier(market.client, "other")
    await other.aim(Goal(sample=1))
    await other.review([RowVerdict(id=ids[0], output={"label": "mine"})])
    assert "notice good" not in (await person.get(headers=POLL)).text
    assert "notice good" in (await person.post("/advance")).text

    assert (await batches.run(quiz.rows(41))).submission.name == person.name
    page = await person.get(headers=POLL)
    assert "notice good" not in page.text and "The certificate is void" in page.text


async def test_a_row_is_shown_blind_and_a_slip_can_be_taken_back(person, market, loads):
    verbs = market.client.rows.certification(person.name)
    await person.post("/goal", kind="sample", sample="6")
    assert key_on(await person.get("/review")) is None
    assert (await person.post("/advance", csrf="forged")).status_code == 403
    assert (await verbs.get()).attempts == []

    first = await person.post("/advance")
    shown = first.text.partition("<main")[2]
    assert "bout 6 reviews to go" in shown
    assert not re.search("sample|leading|disputed|accepted|console/task", shown)
    assert not [id for id in await market.client.rows.ids_of(person.name) if id in shown]

    loads.clear()
    for bad in ({"own": " "}, {"option": "0"}, {"option": "99"}):
        assert (await person.answer(first, **bad)).status_code == 400
    second = await person.answer(first, own="slip")
    assert "bout 5 reviews to go" in second.text
    [review] = await verbs.reviews(1)
    assert (await market.client.get(review.id)).output == {"label": "slip"}
    again = await person.get("/review", again=1)
    assert key_on(again) == key_on(first)
    assert key_on(await person.answer(again)) == key_on(second)
    assert (await market.client.get(review.id)).output == {"label": quiz.truth(row_on(first))}
    assert "no longer asked about" in (await person.post("/review", row="gone", option="1")).text
    assert loads == []

    elsewhere = Certifier(market.client, person.name)
    question = (await elsewhere.look()).questions[0]
    await elsewhere.review([question.verdict({"label": quiz.truth(question.input)})])
    page = await person.get("/review")
    assert "bout 4 reviews to go" in page.text and row_on(page) != question.input
    page = await person.finish(page)
    assert "Measured: " in page.text and "notice good" not in page.text
