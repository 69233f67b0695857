"""The console's sessions, guards and pages, without a browser."""

import csv
import html
import io
import re
from contextlib import asynccontextmanager

import httpx2 as httpx
import openpyxl
from support.batches import Batches
from support.browser import login_link
from support.shortcuts import UNCHECKED, agent_of, echo, run, saying

from bidproof_testing.market import until

MARKUP = '"><script>alert(1)</script>'


@asynccontextmanager
async def signed_in(market, url, name=None):
    async with httpx.AsyncClient(base_url=url, follow_redirects=True, timeout=30) as web:
        home = await web.get(await login_link(market, url, name))
        web.csrf = re.search(r'name="csrf" value="(\w+)"', home.text)[1]
        yield web


async def test_a_link_signs_in_once_and_signing_out_ends_the_session(market):
    url = await market.start_gateway()
    link = await login_link(market, url)
    async with httpx.AsyncClient(base_url=url) as web:
        assert (await web.get("/console/")).status_code == 401
        cookie = (await web.get(link)).headers["set-cookie"]
        assert "HttpOnly" in cookie and "SameSite=lax" in cookie
        assert (await web.get(link)).status_code == 401
        home = await web.get("/console/")
        policy = home.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
        csrf = re.search(r'name="csrf" value="(\w+)"', home.text)[1]
        await web.post("/console/logout", data={"csrf": csrf})
        kept = {"cookie": cookie.partition(";")[0]}
        assert (await web.get("/console/", headers=kept)).status_code == 401


async def test_a_form_from_elsewhere_changes_nothing(market):
    url, cancel = await market.start_gateway(), "/console/task/cancel?id=t"
    await market.client.submit("work", id="t")
    async with signed_in(market, url) as web, signed_in(market, url) as other:
        for form, site in (
            ({}, "same-origin"),
            ({"csrf": other.csrf}, "same-origin"),
            ({"csrf": web.csrf}, "same-site"),
        ):
            sent = await web.post(cancel, data=form, headers={"sec-fetch-site": site})
            assert sent.status_code == 403
        assert (await market.client.get("t")).status == "pending"
        await web.post(cancel, data={"csrf": web.csrf})
    assert (await market.client.get("t")).status == "cancelled"


async def test_each_role_can_open_every_link_that_it_is_shown_and_sees_markup_as_text(market):
    for output in (MARKUP, MARKUP, "other"):
        await market.add_agent(saying({"items": output, "values": "x"}))
    requester = await market.add_client("rita")
    await market.enroll("judge", "arbiter")
    await requester.campaign("tune").create(lanes=[{"agent_id": "agent-1", "lane_id": "a"}])
    turn = {"id": "tune", "lane": "a", "round": 1}
    await requester.submit("work", id="turn", agent="agent-1", verify=UNCHECKED, campaign=turn)
    await requester.submit("work", id="..", verify=UNCHECKED, submission=MARKUP)
    await requester.submit("work", {"values": MARKUP}, id=MARKUP, needs=[".."])
    await requester.submit("work", id="last", needs=[MARKUP])
    await requester.decisions.create(id="plan", title=MARKUP, question=MARKUP)
    await requester.decisions.bind("plan", expected_revision=1, consultant="agent-1", thread_id="t")
    await requester.decisions.consult("plan", MARKUP)
    await requester.wait(MARKUP)

    async def both_are_open():
        return len((await requester.decisions.page()).decisions) == 2

    await until(both_are_open)
    url = await market.start_gateway()
    reached = {}
    for name in ("admin", "rita", "judge", "agent-1"):
        async with signed_in(market, url, name) as web:
            links = ["/console/"]
            for link in links:
                assert len(links) < 100
                page = await web.get(link)
                assert page.status_code == 200, (name, link)
                if "html" in page.headers["content-type"]:
                    assert "<script>alert" not in page.text
                    found = map(html.unescape, re.findall(r'(?:href|src)="([^"#]+)"', page.text))
                    links += sorted(set(found) - set(links))
        assert all(link.startswith("/console/") for link in links)
        reached[name] = {link.partition("?")[0].removeprefix("/console/") for link in links}
    assert {"task", "task/receipt", "batch/results", "campaign", "decision"} <= reached["rita"]
    assert {"decision", "task"} <= reached["judge"] and "tasks" not in reached["judge"]


async def test_a_requester_sees_nothing_of_anothers(market):
    await market.add_agent(echo())
    await run(market, "secret", id="mine", verify=UNCHECKED, submission="b")
    await market.enroll("rita", "requester")
    async with signed_in(market, await market.start_gateway(), "rita") as web:
        assert "mine" not in (await web.get("/console/tasks")).text
        for path in ("task?id=admin/mine", "task/receipt?id=admin/mine", "batch/results?id=b"):
            assert (await web.get(f"/console/{path}")).status_code == 404


async def test_a_workbook_is_done_once_and_comes_back_in_order_with_no_formula(market):
    await market.add_agent(echo())
    texts = ["@SUM(A1)", *(f"row {n}" for n in range(11))]
    workbook, saved = openpyxl.Workbook(), io.BytesIO()
    for text in ("text", *texts):
        workbook.active.append([text])
    workbook.save(saved)
    async with signed_in(market, await market.start_gateway()) as web:

        async def upload(content, **fields):
            form = {"csrf": web.csrf, "capability": "work", "check": "none", **fields}
            page = await web.post(
                "/console/batches", data=form, files={"file": ("a.xlsx", content)}
            )
            start = {"csrf": web.csrf, "action": "start"}
            return await web.post(page.url, data=start) if page.is_success else page

        good = saved.getvalue()
        for content, fields in (
            (b"torn", {}),
            (good, {"capability": "?"}),
            (good, {"budget": "x"}),
        ):
            assert (await upload(content, **fields)).status_code == 400
        assert not [batch async for batch in market.client.submissions()]
        name = (await upload(good)).url.params["id"]
        assert f"12 tasks in {name}: 0 new" in (await upload(good)).text

        async def done():
            return (await market.client.progress()).counts.get("accepted") == len(texts)

        await until(done)
        results = await web.get("/console/batch/results", params={"id": name})
    rows = csv.DictReader(results.content.decode("utf-8-sig").splitlines())
    assert [row["output.text"] for row in rows] == ["'@SUM(A1)", *texts[1:]]


async def test_an_upload_goes_on_with_a_batch_from_a_terminal_and_hands_it_back(market, tmp_path):
    batches = Batches(market, tmp_path)
    await batches.hire("a", "b", "c")
    batches.file = tmp_path / "rows.csv"
    batches.file.write_text("text,n\nx,1\ny,2\n")
    first = await batches.run()
    batches.file.write_text("text,n\nx,1\ny,2\nz,3\n")

    async with signed_in(market, await market.start_gateway()) as web:
        form = {"csrf": web.csrf, "capability": "work", "check": "recompute"}
        file = {"file": ("copy.csv", batches.file.read_bytes())}
        page = await web.post("/console/batches", data=form, files=file)
        page = await web.post(page.url, data={"csrf": web.csrf, "action": "start"})
    assert f"in {first.submission.name}: 1 new, 2 results reused" in page.text

    again = await batches.run()
    assert "0 new" in again.said
    assert again.submission.runs == 9


async def test_the_files_of_a_task_its_result_and_its_dispute_can_be_saved(market, tmp_path):
    def writing(content):
        return agent_of(lambda job: (job.out / "out.html").write_text(content) and None)

    for content in ("a", "b", MARKUP):
        await market.add_agent(writing(content))
    (tmp_path / "in").write_text("a")
    files = {"in é.txt": tmp_path / "in"}
    await run(market, id="done", files=files, agent="agent-3", verify=UNCHECKED)
    await run(market, id="split", files=files)
    await market.enroll("judge", "arbiter")
    await market.enroll("rita", "requester")
    url = await market.start_gateway()

    async def opened():
        return (await market.client.decisions.page()).decisions

    async def saved_from(web, path):
        links = re.findall(r'href="(/console/task/file[^"]+)"', (await web.get(path)).text)
        answers = [await web.get(html.unescape(link)) for link in links]
        return {(answer.headers["content-disposition"], answer.text): answer for answer in answers}

    (dispute,) = await until(opened)
    attached, out = (f"attachment; filename*=UTF-8''{n}" for n in ("in%20%C3%A9.txt", "out.html"))
    async with signed_in(market, url) as web:
        saved = await saved_from(web, "/console/task?id=done")
        assert saved.keys() == {(attached, "a"), (out, MARKUP)}
    async with signed_in(market, url, "judge") as web:
        for path in (f"/console/decision?id={dispute.id}", "/console/task?id=admin/split"):
            answers = {(out, "a"), (out, "b"), (out, MARKUP)}
            assert (await saved_from(web, path)).keys() == {(attached, "a"), *answers}
    async with signed_in(market, url, "rita") as web:
        anothers = saved[out, MARKUP].url.copy_set_param("id", "admin/done")
        assert (await web.get(anothers)).status_code == 404


async def test_a_batchs_page_shows_each_agents_money_and_limits_it(market):
    def spending(job):
        job.spend += 0.0042
        return 1

    await market.add_agent(agent_of(spending), "spender")
    await run(market, submission="s", verify=UNCHECKED)
    async with signed_in(market, await market.start_gateway()) as web:

        async def limit(amount):
            form = {"csrf": web.csrf, "action": "max_spend", "max_spend": amount}
            return await web.post("/console/batch", params={"id": "s"}, data=form)

        page = (await limit("2.5")).text
        assert re.search(r">spender</td>.*>0\.0042</td>", page)
        assert "0.0042 of 2.50 in money" in page
        assert (await limit("-1")).status_code == 400
        await limit("")
    assert (await market.client.submission("s").get()).limits.max_spend is None


async def test_a_dispute_about_fields_offers_and_settles_only_those(market):
    for n in range(3):
        await market.add_agent(saying({"vendor": "Acme", "total": n, "note": f"{n}{MARKUP}"}))
    await run(market, id="t", verify={"compare": {"by_field": True}})

    async def opened():
        return (await market.client.decisions.page()).decisions

    (dispute,) = await until(opened)
    async with signed_in(market, await market.start_gateway()) as web:
        page = (await web.get(f"/console/decision?id={dispute.id}")).text
        assert "/total" in page and "/vendor" not in page and MARKUP not in page
        form = {"csrf": web.csrf, "revision": 1, "accept": 1, "by_field": 1, "own 0": "7.5"}
        respond = f"/console/decision/respond?id={dispute.id}"
        assert "a value for /note" in (await web.post(respond, data=form)).text
        await web.post(respond, data=form | {"own 1": "12"})

    async def output():
        return (await market.client.get("t")).output

    assert await until(output) == {"vendor": "Acme", "total": 7.5, "note": "12"}
