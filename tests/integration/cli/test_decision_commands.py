"""`bidproof decision`, run in this process to keep it quick."""

import re
import shlex

from support.model_server import StandIn, error
from support.shortcuts import run, saying

from bidproof import Advice, Agent
from bidproof_testing.market import until

CREATE = "create ship --title Release --question 'Ship it?' --option yes=Ship --option no"


async def says(shell, line, **options):
    return await shell.says("decision", *shlex.split(line), **options)


async def values(shell, line, **options):
    return await shell.values("decision", *shlex.split(line), **options)


def offered(said, verb):
    """The first such command that a command suggested."""
    return re.search(rf"^  bidproof decision ({verb} .*)$", said, re.MULTILINE)[1]


async def test_a_decision_goes_from_its_creation_to_the_archive(market, shell):
    sage = Agent()
    sage.consultant(lambda c: "Ship." if c.facts else Advice("Hm.\nNext:\x1b[2J", ["Bugs?"]))
    await market.add_agent(sage, "sage")

    await says(shell, f"{CREATE} --requires-authorization")
    assert "yes: Ship" in await says(shell, "show")
    await says(shell, "bind ship sage")
    reply = await says(shell, "ask ship Well?")
    assert "  | Hm.\n  | Next:\\u001b[2J" in reply
    await says(shell, offered(reply, "answer"))

    async def replied():
        return "| Ship." in await says(shell, "thread ship")

    await until(replied)
    await says(shell, "respond ship yes --accept", status=2)
    responded = await says(shell, "respond ship yes --text 'on Monday'")
    reviewed = await says(shell, offered(responded, "review") + " --plan deploy")
    await says(shell, offered(reviewed, "complete") + " --evidence log")
    await says(shell, "archive ship --thread another", status=2)
    assert "completed and archived" in await says(shell, "archive ship --thread ship")

    shown = await says(shell, "show ship")
    assert all(part in shown for part in ("chose yes: Ship", "| on Monday", "| deploy", "| log"))
    kinds = ["version", "binding", "submission", "review", "completion", "archive"]
    assert [entry["kind"] for entry in await values(shell, "history ship")] == kinds
    assert 'responded with "Ship"' in await says(shell, "history ship")
    assert "sage" in await says(shell, "bindings")
    assert await values(shell, "show") == []


async def test_nobody_answers_or_accepts_what_they_may_not_have_read(market, shell):
    ann = str(await market.enroll("ann", "arbiter"))
    await says(shell, CREATE)
    for _ in range(2):
        await says(shell, "patch ship --question 'Ship it today?' --reason sooner --key once")
    assert "add --revision 2" in await says(shell, "respond ship yes", status=2)
    await says(shell, "respond ship yes --revision 1", status=2)

    await says(shell, "respond ship yes --revision 2", BIDPROOF_CREDS=ann)
    await says(shell, "review ship reconsider --reason risky")
    await says(shell, "respond ship yes --revision 2", BIDPROOF_CREDS=ann)
    assert "add --response" in await says(shell, "review ship accept --reason ok", status=2)
    (accepted,) = await values(shell, offered(await says(shell, "show ship"), "review"))
    assert (accepted["status"], accepted["revision"]) == ("accepted", 2)


async def test_disputes_are_found_from_their_tasks_and_settled_singly_or_together(market, shell):
    for output in ("cat", "cat", "\x1b[2Jdog"):
        await market.add_agent(saying(output))
    for id in ("typed", "b", "c"):
        assert (await run(market, id, id=id)).status == "disputed"

    async def all_opened():
        return len(await values(shell, "list --attention")) == 3

    await until(all_opened)
    assert len(await values(shell, "list --limit 2")) == 2
    id = (await shell.says("status", "typed")).split("bidproof decision show ")[1].strip()
    shown = await says(shell, f"show {id}")
    assert "(leading)" in shown
    assert '"\\u001b[2Jdog"' in shown

    assert "needs its quotes" in await says(shell, f"respond {id} --output bird", status=2)
    settled = await says(shell, f"respond {id} --output null --accept")
    assert "typed is accepted" in settled
    told = await shell.says("status", "typed")
    assert f"admin typed the right output (decision {id})" in told
    assert "can settle" not in told

    mistyped = await says(shell, "accept-leading --submission tikets")
    assert mistyped == "No dispute waits in a submission named 'tikets'.\n"
    assert "Settled 2 disputes" in await says(shell, "accept-leading --all")
    assert [(await market.client.get(id)).output for id in "bc"] == ["cat", "cat"]
    assert f"Left {id}" in await says(shell, f"accept-leading {id}", status=1)


async def test_a_message_to_an_absent_consultant_waits_until_it_is_abandoned(market, shell):
    creds = str(await market.enroll("sage"))
    await says(shell, CREATE)
    await says(shell, "bind ship sage --thread t-1")
    assert "is queued" in await says(shell, "ask ship Well? --wait 0.1 --key k", status=1)
    (message,) = await values(shell, "ask ship Well? --wait 0 --key k")
    assert "is completed" in await says(shell, f"resolve ship {message['id']} abandon")
    await says(shell, "request-facts ship Bugs?", BIDPROOF_CREDS=creds)
    (thread,) = await values(shell, "thread ship")
    assert (len(thread["messages"]), thread["facts"][0]["question"]) == (1, "Bugs?")
    assert (await says(shell, "credential ship")).startswith("bpc_")


async def test_an_admin_sets_the_webhook_and_watches_the_queue(market, shell):
    with StandIn() as receiver:
        (hook,) = await values(shell, f"webhook {receiver.url}")
        assert hook["secret"].startswith("whsec_")
        assert await values(shell, "webhook") == [{"url": receiver.url, "secret": None}]
        receiver.answer = error(503)
        await says(shell, CREATE)
        await until(lambda: receiver.requests)
        assert "1 started but unconfirmed" in await says(shell, "state")
        (sent,) = await values(shell, "notifications --decision ship")
        await says(shell, f"acknowledge {sent['id']}")
        assert "acknowledged" in await says(shell, "notifications")
        assert "no webhook" in await says(shell, "webhook --remove")


async def test_enrolling_a_consultant_is_not_reported_as_a_mistake(shell):
    said = await shell.says("enroll", "sage", "--role", "agent", "--owner", "a", "--out", "creds")
    assert "can be a consultant" in said
