"""A submission is certified over HTTP, by its caller or by a reference agent."""

import pytest
from support import quiz
from support.batches import Batches
from support.gateway import gateway, headers_of, ok, refusal

from bidproof import check_certificate
from bidproof.batch.ledger_results import write_results
from bidproof_testing.market import until

BATCH = "/api/submissions/quiz"
GOAL = f"{BATCH}/certification"


@pytest.fixture
async def http(market, tmp_path):
    await quiz.hire(Batches(market, tmp_path), "a", "b", "c")
    async with gateway(market) as http:
        terms = {"capability": "work", "submission": "quiz"}
        tasks = [terms | {"id": f"row-{row['n']}", "input": row} for row in quiz.rows(30)]
        assert (await http.post("/api/batches", json={"tasks": tasks})).is_success
        for task in tasks:
            await market.client.wait(task["id"], timeout=60)
        yield http


async def failures_of_certificate(http, market, folder):
    await write_results(market.client, "quiz", str(results := folder / "results.jsonl"))
    proof = (await http.get(f"{BATCH}/certificate")).content
    return check_certificate(proof, await market.client.log.key(), results).failures


async def once_idle(http):
    async def is_idle():
        return not ok(await http.get(GOAL))["working"]

    await until(is_idle)
    return ok(await http.get(GOAL))


async def test_a_caller_reviews_the_rows_that_are_asked_about(http, market, tmp_path):
    assert ok(await http.get(GOAL))["summary"][0].startswith("Accuracy not measured")
    assert refusal(await http.get(f"{BATCH}/certificate")) == (409, "conflict")
    for bad in (
        {},
        {"accuracy": 95},
        {"accuracy": 0.9, "sample": 5},
        {"sample": 5, "reference": "x"},
    ):
        refused = await http.put(GOAL, json=bad)
        assert refusal(refused) == (400, "invalid") and "--" not in refused.text
    stranger = await headers_of(market, "bob")
    assert refusal(await http.get(GOAL, headers=stranger)) == (404, "not_found")

    assert ok(await http.put(GOAL, json={"accuracy": 0.8}))["likely_reviews"] > 0
    assert (await market.client.rows.certification("quiz").get()).attempts == []
    standing = ok(await http.post(f"{GOAL}/advance"))
    assert standing["questions"][0].keys() == {"id", "input", "files", "options"}
    unasked = {"reviews": [{"id": "other", "output": 1}]}
    assert refusal(await http.post(f"{GOAL}/reviews", json=unasked)) == (409, "conflict")
    while asked := standing["questions"]:
        reviews = [{"id": q["id"], "output": {"label": quiz.truth(q["input"])}} for q in asked[:7]]
        standing = ok(await http.post(f"{GOAL}/reviews", json={"reviews": reviews}))

    assert standing["certified"]["accuracy"] == 0.8
    assert await failures_of_certificate(http, market, tmp_path) == []
    assert ok(await http.get(f"{BATCH}/report"))["certified"] == standing["certified"]
    page = await http.get(f"{BATCH}/report", params={"format": "html"})
    assert page.headers["content-type"].startswith("text/html") and "80%" in page.text


async def test_a_reference_reviews_in_the_background_and_once(http, market, tmp_path):
    ok(await http.put(GOAL, json={"accuracy": 0.8, "reference": "a"}))
    ok(await http.post(f"{GOAL}/advance"))
    assert "a has worked on these rows" in (await once_idle(http))["obstacle"]

    await quiz.hire(hired := Batches(market, tmp_path), "wise")
    assert ok(await http.put(GOAL, json={"accuracy": 0.8, "reference": "wise"}))["obstacle"] is None
    ok(await http.post(f"{BATCH}/pause"))
    assert ok(await http.post(f"{GOAL}/advance"))["working"]
    assert "paused" in (await once_idle(http))["obstacle"]

    ok(await http.post(f"{BATCH}/resume"))
    for _ in range(2):
        ok(await http.post(f"{GOAL}/advance"))
    certified = (await once_idle(http))["certified"]
    assert (certified["rows"], certified["reviewed"]) == (30, {"wise": len(hired.calls)})
    assert await failures_of_certificate(http, market, tmp_path) == []


async def test_an_admin_reviews_for_a_requester_and_the_certificate_says_so(market, tmp_path):
    await quiz.hire(Batches(market, tmp_path), "wise")
    ada = await market.add_client("ada")
    terms = {"id": "row", "submission": "quiz", "verify": {"method": "none"}}
    for client, n in ((ada, 1), (market.client, 2)):  # one name, for two batches and two tasks
        await client.submit("work", {"n": n}, **terms)
        await client.wait("row", timeout=60)
    goal = "/api/submissions/ada%2Fquiz/certification"

    async with gateway(market) as http:
        refused = await http.put(goal, json={"accuracy": 1, "reference": "wise"})
        assert refusal(refused) == (403, "forbidden")
        ok(await http.put(goal, json={"accuracy": 1}))
        (asked,) = ok(await http.post(f"{goal}/advance"))["questions"]
        reviews = {"reviews": [{"id": asked["id"], "output": {"label": "mine"}}]}
        certified = ok(await http.post(f"{goal}/reviews", json=reviews))["certified"]
        stranger = await headers_of(market, "bob")
        assert refusal(await http.get(goal, headers=stranger)) == (404, "not_found")

    assert (asked["input"], certified["reviewed"]) == ({"n": 1}, {"admin": 1})
    assert (await ada.get("row")).output == {"label": "mine"}
    assert (await market.client.get("row")).basis == "unverified"
