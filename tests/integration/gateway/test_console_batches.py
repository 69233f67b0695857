"""A batch in the console, from its preview to its end. Its state is the command line's too."""

import html
import re

from integration.gateway.test_console import signed_in
from support.shortcuts import UNCHECKED, Gate, agent_of, echo, sql

from bidproof import Unavailable
from bidproof.batch.batch import Batch
from bidproof_testing.market import until


def rows(count, word="row"):
    return "text,n\n" + "".join(f"{word} {n},{n}\n" for n in range(count))


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page.text)).split())


async def upload(web, content, name="a.csv", **fields):
    form = {"csrf": web.csrf, "capability": "work", "check": "none", **fields}
    return await web.post("/console/batches", data=form, files={"file": (name, content)})


async def press(web, page, action, **fields):
    return await web.post(page.url, data={"csrf": web.csrf, "action": action, **fields})


async def start(web, content, name="a.csv", **fields):
    return await press(web, await upload(web, content, name, **fields), "start")


async def reaches(client, web, name, state):
    """Wait for a state, and return the batch's page, which like the list must agree with it."""

    async def agreeing_page():
        if (await client.submission(name).get()).state != state:
            return None
        page = await web.get("/console/batch", params={"id": name})
        badge = r'class="badge (\w+)" data-state>([^<]+)'
        listed = (await web.get("/console/batches")).text.partition(f">{name}</a>")[2]
        badges = [re.search(badge, text).groups() for text in (page.text, listed)]
        assert all((tone == "good") == (shown == "completed") for tone, shown in badges)
        # A stopped batch reads as running for the moment in which the ledger changes its row.
        return page if all(shown == state for _, shown in badges) else None

    return await until(agreeing_page)


async def test_an_upload_changes_nothing_until_it_is_tried_or_started(market, shell):
    runs = []
    for _ in range(3):
        await market.add_agent(echo(runs, price=2))
    await market.enroll("rita", "requester")
    url, client = await market.start_gateway(), market.client
    async with signed_in(market, url) as web, signed_in(market, url, "rita") as rita:
        assert "work (3 agents)" in words(await web.get("/console/batches"))
        preview = await upload(web, rows(8), check="recompute", budget="500", accuracy="90")
        for said in ("text n row 0 0", "agent-3 2", "8 new", "About 48 credits and 24 runs"):
            assert said in words(preview)
        assert not [view async for view in client.submissions()]
        assert (await rita.get(preview.url)).status_code == 404
        assert (await press(rita, preview, "start")).status_code == 404

        await press(web, preview, "trial")
        (name,) = [view.name async for view in client.submissions()]
        assert "3 left out of the trial" in words(await reaches(client, web, name, "trial ended"))
        assert "all 8 would use about 48 credits" in words(await web.get(preview.url))
        assert "3 new, 5 results reused" in words(await press(web, preview, "start"))
        assert (await press(web, preview, "start")).url.params["id"] == name
        page = await reaches(client, web, name, "completed")
        assert "48 spent, 0 reserved, of a budget of 500" in words(page)
        assert len(runs) == 24
        assert (await client.rows.certification(name).get()).goal.accuracy == 0.9

        before = await client.submission(name).get()
        edited = await upload(web, rows(8).replace("row 7", "other"), check="recompute", budget="1")
        for said in ("1 new, 7 results reused", "1 task would be set aside", "would stop it"):
            assert said in words(edited)
        assert "would stop it" not in words(await press(web, edited, "budget", budget="54"))
        await press(web, edited, "discard")
        assert (await web.get(edited.url)).status_code == 404
        assert await client.submission(name).get() == before

        # Its rows are all another batch's tasks, so it has none of its own.
        part = (await start(web, rows(2), "part.csv", check="recompute")).url.params["id"]
        assert "2 of 2 rows accepted" in words(await reaches(client, web, part, "completed"))
        await sql(market, "UPDATE bidproof_ledger.tasks SET flagged = true WHERE number = 1")
        for each in (name, part):
            assert "1 flagged" in words(await reaches(client, web, each, "flagged"))
        assert re.search(rf"{name} +flagged +8 +8", await shell.says("submissions"))
        assert "Flagged: of 8 rows, 1 flagged" in await shell.says("submissions", name)


async def test_a_batch_is_green_only_when_every_row_is_accepted(market, monkeypatch):
    def handler(job):
        if "bad" in job.input["text"]:
            raise ValueError("no such customer")
        return 1

    gate = Gate()
    await market.add_agent(agent_of(handler))
    await market.add_agent(agent_of(gate, capability="slow", price=10, slots=50))
    client, url = await market.add_client("rita"), await market.start_gateway()
    async with signed_in(market, url, "rita") as web, signed_in(market, url) as admin:
        task = Batch.task

        def cut_off(batch, entry):
            if batch.sent:
                raise Unavailable("the line is down")
            return task(batch, entry)

        preview = await upload(web, rows(7))
        with monkeypatch.context() as patch:
            patch.setattr("bidproof.batch.batch._PAGE_TASKS", 2)
            patch.setattr(Batch, "task", cut_off)
            assert (await press(web, preview, "start")).status_code == 503
        (name,) = [view.name async for view in client.submissions()]
        page = words(await reaches(client, web, name, "half uploaded"))
        assert "2 of 7 rows accepted" in page and "5 never arrived" in page
        await start(web, rows(7))
        await reaches(client, web, name, "completed")

        name = (await start(web, rows(2, "bad"), "bad.csv")).url.params["id"]
        page = words(await reaches(client, web, name, "ended with failures"))
        assert re.search(r"2 failed; the main reason, for 2 tasks, is .*no such customer", page)

        page = await start(web, rows(6, "slow"), "slow.csv", capability="slow", budget="25")
        name = page.url.params["id"]
        await gate.holds(2)
        said = words(await reaches(client, web, name, "running"))
        assert "0 spent, 20 reserved, of a budget of 25" in said and "covers no more" not in said
        gate.open()
        assert "covers no more" in words(await reaches(client, web, name, "stopped at a limit"))

        link = f"/console/batch?id=rita%2F{name}"

        async def seen_by_admin():
            is_listed = [
                link in (await admin.get(p)).text for p in ("/console/", "/console/batches")
            ]
            page = await admin.get(link)
            return page if all(is_listed) and "stopped at a limit" in words(page) else None

        anothers = await until(seen_by_admin)
        assert "Cancel" not in words(anothers)
        assert (await press(admin, anothers, "cancel")).status_code == 403
        await market.client.submission("mine").limit(budget=1)
        assert "mine" not in [view.name async for view in client.submissions(everyone=True)]

        await press(web, page, "pause")
        await reaches(client, web, name, "paused")
        await press(web, page, "cancel")
        assert "4 cancelled" in words(await reaches(client, web, name, "cancelled"))
        await press(web, page, "budget", budget="")
        await press(web, page, "restart")
        await reaches(client, web, name, "completed")


async def test_rows_are_counted_without_their_children_and_a_kept_survey_follows_changes(
    market, monkeypatch
):
    monkeypatch.setattr("bidproof_ledger.queries.row_tally._FEW_ROWS", 0)
    await market.add_agent(echo())
    client, terms = market.client, {"submission": "s", "verify": UNCHECKED}
    await client.submit("work", {"items": [1, 2, 3]}, id="list", **terms)
    await client.submit("work", id="each", needs=["list"], for_each="/items", **terms)
    await client.submit("nobody", id="outside")
    await client.submit("work", id="waits", needs=["outside"], **terms)
    await client.wait("each")
    async with signed_in(market, await market.start_gateway()) as web:
        page = words(await reaches(client, web, "s", "blocked"))
        assert "2 of 3 rows accepted" in page and "3 items" in page
        assert "s : of 3 rows, 1 waiting" in words(await web.get("/console/"))
        await client.cancel("outside")
        assert "1 failed" in words(await reaches(client, web, "s", "ended with failures"))
        await sql(market, "UPDATE bidproof_ledger.tasks SET flagged = true WHERE number = 1")
        assert (await client.submission("s").get()).rows.flagged == 1
        await client.submit("work", approval="May it run?", submission="held")
        assert "waiting for an approval" in words(await reaches(client, web, "held", "blocked"))


async def test_a_refusal_names_its_field_in_the_forms_own_words(market):
    await market.add_agent(echo())
    async with signed_in(market, await market.start_gateway()) as web:
        for field, content, fields in (
            ("capability", rows(1), {"capability": "not this!"}),
            ("budget", rows(1), {"budget": "-1"}),
            ("budget", rows(1), {"budget": "9" * 16}),
            ("accuracy", rows(1), {"accuracy": "0.95"}),
            ("encoding", rows(1), {"encoding": "klingon"}),
            ("quotes", rows(1), {"quotes": "odd"}),
            ("separator", rows(1), {"separator": "ab"}),
            ("header_line", rows(1), {"header_line": "0"}),
            ("file", "text\neasy\nhard,torn\n", {}),
            ("file", "", {}),
        ):
            refused = await upload(web, content, **fields)
            assert refused.status_code == 400 and f'data-field="{field}"' in refused.text
            assert not re.search(r"--|\^|pattern", words(refused))
