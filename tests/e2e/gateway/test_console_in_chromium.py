"""The console as a person uses it, in a real browser."""

import asyncio
import csv
import json
import os
import sys

import pytest
from playwright.async_api import expect
from support import quiz
from support.batches import Batches
from support.browser import chromium, login_link
from support.shortcuts import agent_of, run_all

from bidproof_gateway.console import assets
from bidproof_testing.market import until

MARKUP = '</pre><img src="x" onerror="document.title=1"><script>document.title=1</script>'


@pytest.fixture
async def page():
    """Any script error, or breach of the content security policy, fails the test."""
    async with chromium() as browser:
        page, faults = await browser.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        yield page
        assert not faults


async def add_quarrelling_agents(market):
    """They split two to one over each text that begins with `hard`."""

    def labeller(opinion):
        return lambda job: {"label": opinion if job.input["text"].startswith("hard") else "plain"}

    for opinion in ("=SUM(A1)", "=SUM(A1)", MARKUP):
        await market.add_agent(agent_of(labeller(opinion)))


async def test_a_file_is_uploaded_its_dispute_settled_and_its_results_downloaded(
    market, page, tmp_path
):
    await add_quarrelling_agents(market)
    await market.start_gateway()
    command = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "bidproof_cli", "console"),
        env=os.environ | market.environment,
        stdout=asyncio.subprocess.PIPE,
    )
    await page.goto((await command.communicate())[0].decode().strip())
    await page.get_by_role("link", name="Upload a spreadsheet").click()
    await page.wait_for_url("**/batches")
    await page.get_by_label("Capability").select_option("work")
    file = tmp_path / "tickets.csv"
    file.write_text("text\neasy\nhard,torn\n")
    await page.get_by_label("File").set_input_files(file)
    await page.get_by_role("button", name="Upload and preview").click()
    await expect(page.get_by_role("alert").filter(has_text="line 3")).to_be_visible()
    file.write_text("text\neasy\nhard <b>one</b>\nalso easy\n")
    await page.get_by_label("File").set_input_files(file)
    await page.get_by_role("button", name="Upload and preview").click()
    await page.get_by_role("button", name="Start 3 rows").click()
    await expect(page.get_by_text("2 of 3 rows accepted")).to_be_visible()
    batch = page.url

    await page.get_by_role("link", name="Decide", exact=True).click()
    await page.get_by_role("link", name="Decide one by one").click()
    await expect(page.get_by_text("hard <b>one</b>", exact=True)).to_be_visible()
    await expect(page.locator(".option").nth(1)).to_contain_text("<script>document.title=1")
    await expect(page.locator(".option mark").first).to_be_visible()
    assert await page.locator("main img, main script").count() == 0
    await page.wait_for_load_state()
    await page.keyboard.press("2")
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("Nothing to decide")).to_be_visible()

    await page.goto(batch)
    await expect(page.get_by_text("3 of 3 rows accepted")).to_be_visible()
    assert await page.locator("main img, main script").count() == 0
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download results").click()
    saved = await (await download.value).path()
    rows = list(csv.DictReader(saved.read_text("utf-8-sig").splitlines()))
    assert [(row["text"], row["label"], row["basis"]) for row in rows] == [
        ("easy", "plain", "consensus"),
        ("hard <b>one</b>", MARKUP, "decision"),
        ("also easy", "plain", "consensus"),
    ]


async def test_an_arbiter_works_through_the_inbox_by_keyboard_and_in_bulk(market, page):
    await add_quarrelling_agents(market)
    await market.enroll("judge", "arbiter")
    decisions = market.client.decisions
    tasks = [{"id": str(n), "capability": "work", "input": {"text": f"hard {n}"}} for n in range(5)]
    await run_all(market.client, tasks)

    async def all_open():
        listed = (await decisions.page(oldest_first=True)).decisions
        return len(listed) == len(tasks) and listed

    inbox = await until(all_open)
    await page.goto(await login_link(market, await market.start_gateway(), "judge"))

    async def press(key, to_reach):
        await page.keyboard.press(key)
        await page.wait_for_url(f"**/decision?id={inbox[to_reach].id}*")

    await press("d", to_reach=0)
    await press("s", to_reach=1)
    await press("1", to_reach=2)
    await page.keyboard.press("e")
    await page.get_by_label("right output").fill('{"label": "f 1"}')
    await press("Control+Enter", to_reach=3)
    await page.get_by_role("link", name="Decisions").click()
    await page.wait_for_url("**/decisions")
    await page.get_by_label("Tick all").check()
    await page.get_by_role("button", name="Accept the leading answer").click()
    await expect(page.get_by_text("leading answer of 3 disputes")).to_be_visible()

    labels = [(await market.reaches(each.task_id, "accepted")).output["label"] for each in inbox]
    assert labels == ["=SUM(A1)", "=SUM(A1)", "f 1", "=SUM(A1)", "=SUM(A1)"]
    in_bulk = [(await decisions.get(each.id)).review.in_bulk for each in inbox]
    assert in_bulk == [True, False, False, True, True]


async def test_a_stale_page_says_so_and_loses_no_typed_text(market, page, monkeypatch):
    decisions, url = market.client.decisions, await market.start_gateway()
    options = [{"id": "go", "label": "Go"}]
    await decisions.create(
        id="plan", title="Plan", question="Go?", options=options, requires_authorization=True
    )
    await page.set_viewport_size({"width": 360, "height": 700})
    await page.goto(await login_link(market, url))
    await page.goto(f"{url}/console/decision?id=plan")
    note, stale = page.get_by_label("A note"), page.locator("#stale")
    await note.fill("only after the backup")

    await decisions.patch("plan", expected_revision=1, reason="sharper", question="Go today?")
    await expect(stale).to_contain_text("this decision has changed")
    await page.get_by_role("button", name="Respond with this").click()
    await expect(page.locator("#refusal")).to_contain_text("revision")
    monkeypatch.setattr(assets, "version", lambda: "upgraded")
    await expect(stale).to_contain_text("the console was upgraded")
    await page.get_by_role("link", name="Reload").click()
    await expect(page.get_by_role("heading", name="Go today?")).to_be_visible()
    await expect(note).to_have_value("only after the backup")
    assert await page.evaluate("document.documentElement.scrollWidth") == 360

    await page.get_by_role("button", name="Respond with this").click()
    await page.get_by_label("Reason").fill("the backup is done")
    waiting = await decisions.get("plan")
    assert (waiting.status, waiting.response.text) == ("pending_review", "only after the backup")
    await page.get_by_role("button", name="Accept the response").click()
    await expect(page.get_by_text("Accepted by admin")).to_be_visible()


async def test_a_run_waits_while_its_rows_are_reviewed_with_one_key_each(market, page, tmp_path):
    await market.start_gateway()
    await quiz.hire(Batches(market, tmp_path), "a", "b", "c")
    (tmp_path / "rows.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in quiz.rows(24)))
    command = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "bidproof_cli", "submit", "rows.jsonl", "--capability", "work"),
        *("--accuracy", "0.8", "--review", "--out", "out.csv"),
        cwd=tmp_path,
        env=os.environ | market.environment,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        while "/login?" not in (line := (await command.stderr.readline()).decode()):
            assert line
        await page.goto(line.strip())

        async def press(*keys):
            async with page.expect_navigation():
                for key in keys:
                    await page.keyboard.press(key)

        first = await page.locator("#input pre").inner_text()
        await press("1")
        await expect(page.locator("#input pre")).not_to_have_text(first)
        await press("u")
        await expect(page.locator("#input pre")).to_have_text(first)
        await press("e", "x", "Control+Enter")
        await press("u")
        await expect(page.get_by_text("The last row again")).to_be_visible()
        while await page.locator("#input").count():
            row = json.loads(await page.locator("#input pre").inner_text())
            labels = await page.locator(".answer span").all_inner_texts()
            goes_on = await page.locator("[data-onward]").count()
            await press(str(labels.index(quiz.truth(row)) + 1), *([] if goes_on else ["Enter"]))
        await expect(page.locator(".notice.good")).to_contain_text("Certified: at least 80%")
        said = (await command.communicate())[1].decode()
    finally:
        if command.returncode is None:
            command.kill()
    assert (command.returncode, "Certified: at least 80%" in said) == (0, True)
    assert (tmp_path / "out.certificate.json").exists()
