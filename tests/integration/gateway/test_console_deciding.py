"""What the inbox and a decision's page say, and what they let a person do."""

import base64
import html
import re

import pytest
from integration.gateway.test_console import signed_in
from support.decisions import FIRST, PLAN
from support.shortcuts import agent_of, echo, raw_agent, run

from bidproof import Agent, Conflict
from bidproof.decisions.views import Dispute
from bidproof_testing.market import until

GIF = base64.b64decode("R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==")


async def dispute_of(market, task, revision=1):
    async def opened():
        found = (await market.client.decisions.page(task_id=task)).decisions
        return len(found) == revision and found

    return await market.client.decisions.get((await until(opened))[0].id)


async def text_of(web, path):
    page = await web.get(f"/console/{path}")
    assert page.status_code == 200
    return html.unescape(page.text)


async def test_an_answer_that_every_reviewer_rejected_has_no_lead(market):
    reviewer = Agent()
    reviewer.reviewer("work")(lambda job: False)
    await market.add_agents(echo(), 2)
    await market.add_agents(reviewer, 2)
    await run(market, "wrong", id="t", verify={"method": "review"})
    decision = await dispute_of(market, "t")

    assert len(decision.dispute.results) == 1 and decision.dispute.leading_option_id is None
    refused = (await market.client.decisions.accept_leading({decision.id: 1})).refused
    assert "no answer leads" in refused[decision.id].message
    stored_by_0_1_0 = decision.dispute.model_dump() | {"leading_option_id": "result-1"}
    assert Dispute.from_python(stored_by_0_1_0).leading_option_id is None
    async with signed_in(market, await market.start_gateway()) as web:
        for path in ("decisions", f"decision?id={decision.id}"):
            page = await text_of(web, path)
            assert "every reviewer rejected it" in page and 'name="decision"' not in page


async def test_a_dispute_shows_what_is_at_stake_and_who_decided_before(market, shell, tmp_path):
    def worker(n):
        def work(job):
            if job.input == "long":
                return "word " * 5000 + ("no" if n == 2 else "yes")
            if job.input == "short":
                return n == 2
            # Each field has a leading value, and no agent gave them all.
            return {"vendor": "Acme"} | {key: n == m for m, key in enumerate("abc")}

        return agent_of(work)

    for n in range(3):
        await market.add_agent(worker(n))
    await market.enroll("judge", "arbiter")
    await market.enroll("rita", "requester")
    files = {"scan.txt": tmp_path / "scan", "fake.png": tmp_path / "fake"}
    files["scan.txt"].write_bytes(GIF)
    files["fake.png"].write_text('<svg xmlns="http://www.w3.org/2000/svg"/>')
    await run(market, "long", id="long")
    await run(market, "short", id="short")
    await run(market, id="fields", files=files, verify={"compare": {"by_field": True}})
    long, short, fields = [await dispute_of(market, id) for id in ("long", "short", "fields")]
    assert short.title == "work: short" and "scan.txt" in fields.title
    url, decisions = await market.start_gateway(), market.client.decisions

    async with signed_in(market, url, "judge") as web, signed_in(market, url, "rita") as other:
        inbox = await text_of(web, "decisions")
        assert set(re.findall(r'name="decision" value="1 (.*?)"', inbox)) == {short.id, fields.id}
        assert "/c" in inbox and "Acme" not in inbox and "0 of 3" not in inbox

        page = await text_of(web, f"decision?id={long.id}")
        assert "<mark>yes</mark>" in page and "equal characters" in page
        assert f"bidproof decision bind {long.id} AGENT" in page

        page = await text_of(web, f"decision?id={fields.id}")
        assert page.index("Settle each field") < page.index("Answer 1")
        (address,) = re.findall(r'<img src="(/console/decision/picture.*?)"', page)
        picture = await web.get(address)
        assert (picture.content, picture.headers["content-type"]) == (GIF, "image/gif")
        fake = (await market.client.get("fields")).files["fake.png"].sha256
        query = f"task={fields.task}&name=fake.png&sha256={fake}"
        assert (await web.get(f"/console/decision/picture?{query}")).status_code == 404
        assert (await other.get(address)).status_code in (403, 404)

        await decisions.respond_and_accept(short.id, option_id="retry", text="flaky", **FIRST)
        form = {"csrf": web.csrf, "revision": 1, "accept": 1, "option": "fail"}
        late = await web.post(f"/console/decision/respond?id={short.id}", data=form)
        assert late.status_code == 409 and "admin asked for a retry" in late.text
        with pytest.raises(Conflict, match="admin asked for a retry"):
            await decisions.respond(short.id, option_id="fail", **FIRST)
        again = await dispute_of(market, "short", revision=2)
        page = await text_of(web, f"decision?id={again.id}")
        assert "disputed before: admin asked for a retry" in page and "flaky" in page

        await decisions.respond(again.id, option_id="fail", **FIRST)
        inbox = await text_of(web, "decisions")
        assert re.findall(r'class="count">(\d+)', inbox) == ["3", "2", "1"]
        await decisions.review(again.id, verdict="accept", reason="hopeless", **FIRST)
        for path in ("decisions?view=all", f"decision?id={again.id}"):
            page = await text_of(web, path)
            assert "admin rejected every answer" in page and not re.search(
                "badge[a-z ]* good", page
            )

        await decisions.accept_leading({fields.id: 1})
        await market.reaches("fields", "accepted")
        assert "Decided: admin chose result-1" in await text_of(web, f"decision?id={fields.id}")

        async def is_erased():
            return (await decisions.get(fields.id)).question == "pruned"

        await shell.runs("prune", "--older-than", "0", "--yes")
        await until(is_erased)
        kept = (await decisions.get(fields.id)).to_json().decode()
        for text in (kept, await text_of(web, f"decision?id={fields.id}")):
            assert "Acme" not in text and "scan.txt" not in text


@pytest.mark.market(lease_seconds=0.6, heartbeat_seconds=0.2)
async def test_an_interrupted_message_is_retried_or_abandoned_and_a_crash_is_no_advice(market):
    decisions = market.client.decisions

    async def is_uncertain():
        return (await decisions.consultation("plan")).messages[0].status == "uncertain"

    async with raw_agent(market) as agent, signed_in(market, await market.start_gateway()) as web:
        await decisions.create(id="plan", **PLAN)
        await decisions.bind("plan", consultant="raw", thread_id="t", **FIRST)
        first, second = [await decisions.consult("plan", text) for text in ("Why?", "How?")]
        await agent.say("claim_message", {"id": "plan", "message_id": first.id, "claim": "c"})
        await until(is_uncertain)
        page = await text_of(web, "decision?id=plan")
        assert ">Retry<" in page and "holds no task" in page

        for resolution, status in {"retry": "queued", "abandon": "completed"}.items():
            form = {"csrf": web.csrf, "message": first.id, "resolution": resolution}
            await web.post("/console/decision/resolve?id=plan", data=form)
            assert (await decisions.consultation("plan")).messages[0].status == status
        crash = {"id": "plan", "message_id": second.id, "claim": "c", "error": "KeyError: 1"}
        await agent.say("reply_message", crash)
        page = await text_of(web, "decision?id=plan")
        assert "No reply: KeyError: 1" in page and "<blockquote>" not in page
