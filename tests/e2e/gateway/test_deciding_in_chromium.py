"""What the console's script keeps safe: a person's keys, text and place on the page."""

import os

from playwright.async_api import expect
from support.browser import chromium, login_link
from support.decisions import FIRST, PLAN, reaches


async def test_no_slip_race_outage_or_change_of_user_loses_or_leaks_anything(market, tmp_path):
    decisions, url = market.client.decisions, await market.start_gateway()
    advisor = (await market.add_client("advisor", "agent")).decisions
    await market.enroll("judge", "arbiter")
    for id in "abcd":
        await decisions.create(id=id, **PLAN)
    await decisions.bind("a", consultant="advisor", thread_id="t", **FIRST)

    async with chromium() as browser:
        context = await browser.new_context(viewport={"width": 900, "height": 400})
        page, faults = await context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        await page.clock.install()
        await page.goto(await login_link(market, url))
        note, ask = page.get_by_label("A note"), page.get_by_label("Ask advisor")

        async def visit(id):
            await page.goto(f"{url}/console/decision?id={id}")

        async def press(key):
            async with page.expect_navigation():
                await page.keyboard.press(key)

        # Asking keeps the focus and the place, and so does a request for facts that arrives.
        await visit("a")
        await ask.fill("Why?")
        await page.get_by_role("button", name="Ask", exact=True).click()
        await expect(page.locator("#thread")).to_contain_text("Why?")
        await page.keyboard.type("if so 1")
        await advisor.request_facts("a", "Is the build green?")
        await page.clock.fast_forward(2000)
        await page.get_by_label("Evidence").fill("build 7")
        await expect(ask).to_have_value("if so 1")
        place = await page.evaluate("scrollY")
        await advisor.request_facts("a", "And the backup?")
        await page.clock.fast_forward(2000)
        await expect(page.get_by_text("And the backup?")).to_be_attached()
        await expect(page.get_by_label("Evidence").first).to_be_focused()
        await expect(page.get_by_label("Evidence").first).to_have_value("build 7")
        assert await page.evaluate("scrollY") == place > 0

        # A key goes on at once, and can be undone from there. Later it takes effect by itself.
        await page.keyboard.press("Escape")
        await page.clock.pause_at(await page.evaluate("Date.now() / 1000 + 60"))
        await press("2")
        assert "id=b" in page.url
        await press("u")
        assert (await decisions.get("a")).status == "open" and page.url.endswith("id=a")
        await press("1")
        await note.fill("only after the backup")
        await page.keyboard.press("Escape")
        await press("1")
        await decisions.respond_and_accept("b", option_id="later", **FIRST)
        await page.clock.fast_forward(5000)
        await page.clock.resume()
        await reaches(market, "a", "accepted")
        assert (await decisions.get("a")).response.option_id == "now"

        # Whoever loses a race learns who won, and keeps their text.
        await expect(page.locator("#lost")).to_contain_text('admin chose "Wait a week"')
        await page.get_by_role("link", name="Open it").click()
        await expect(page.get_by_text("only after the backup")).to_be_visible()

        # An outage's refusal ends with it.
        await visit("c")
        await note.fill("private")
        await context.set_offline(True)
        await page.get_by_role("button", name="these words alone").click()
        await expect(page.locator("#refusal")).to_contain_text("did not answer")
        await context.set_offline(False)
        await page.clock.fast_forward(11_000)
        await expect(page.locator("#refusal")).to_be_hidden()

        # A page that was opened during one recovers.
        problem = await (await context.request.get(f"{url}/console/decision?id=none")).text()
        await page.route(
            "**/batches",
            lambda route: route.fulfill(status=503, content_type="text/html", body=problem),
            times=2,
        )
        await page.goto(f"{url}/console/batches")
        await page.clock.fast_forward(2000)

        # A file that was mended in place must be chosen again.
        file, control = tmp_path / "rows.csv", page.locator("input[type=file]")
        file.write_text("text\ntorn,row\n")
        os.utime(file, (1e9, 1e9))  # the browser goes by the time of the last change
        await control.set_input_files(file)
        await control.evaluate("(input) => input.files[0].text()")
        file.write_text("text\nmended, and longer\n")
        await control.evaluate("({form}) => { form.noValidate = true; form.requestSubmit(); }")
        await expect(page.locator("#field-refusal")).to_contain_text("Choose it again")

        # A refusal appears beside the field that it is about.
        refusal = '<p id="problem" data-field="text">too short</p>'
        await visit("d")
        await page.route(
            "**/respond*",
            lambda route: route.fulfill(status=400, content_type="text/html", body=refusal),
            times=1,
        )
        await page.get_by_role("button", name="these words alone").click()
        await expect(page.locator("[name=text] + #field-refusal")).to_have_text("too short")

        # A tab notices that its user has changed, and the next one gets no draft.
        await visit("c")
        await expect(note).to_have_value("private")
        await context.request.get(await login_link(market, url, "judge"))
        await page.clock.fast_forward(2000)
        await expect(page.locator("#news")).to_contain_text("signed in as judge")
        await expect(note).to_have_value("")

        # What is held is not lost when the person leaves.
        await press("1")
        await page.goto("about:blank")
        await reaches(market, "c", "accepted")
        assert not faults
