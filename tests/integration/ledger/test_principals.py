import asyncio
import json
import stat

import nats
import pytest
from support.shortcuts import UNCHECKED, echo, raw_agent, run, saying

from bidproof import Client, Conflict, Forbidden, Invalid, SetupError, Unavailable
from bidproof.protocol import subjects
from bidproof.protocol.json_values import canonical, sha256
from bidproof.protocol.keys import SIGNATURE_HEADER, Key
from bidproof.protocol.replies import Done
from bidproof.transport.settings import DeploymentDir
from bidproof_deploy import deployment
from bidproof_executor.rules import answer_body, work_of
from bidproof_testing.market import until


async def overhear(agent, *subjects):
    async def hear(message):
        agent.heard.append(message)

    for subject in subjects:
        await agent.bus.subscribe(subject, hear)
    await agent.bus.nats.flush()


async def test_the_server_admits_nobody_without_this_deployments_credentials(market, tmp_path):
    deployment.init(DeploymentDir(tmp_path))

    with pytest.raises(nats.errors.Error, match="Authorization"):
        await nats.connect(market.nats.url, allow_reconnect=False)
    with pytest.raises(SetupError, match="refused the credentials"):
        async with Client.connect(market.nats.url, DeploymentDir(tmp_path).admin_creds):
            pass


async def test_enrolling_again_updates_a_principal_but_never_hands_over_its_name(market, tmp_path):
    creds = tmp_path / "a.creds"
    await market.client.enroll("a", "agent", creds, owner="o", capabilities={"x": 0.5})
    await market.client.enroll("a", "agent", creds, owner="o", capabilities={"y": 1})

    assert stat.S_IMODE(creds.stat().st_mode) == 0o600
    with pytest.raises(Conflict, match="another key"):
        await market.client.enroll("a", "agent", tmp_path / "thief.creds", owner="o")
    with pytest.raises(Conflict, match="cannot change"):
        await market.client.enroll("a", "admin", creds)
    with pytest.raises(Invalid, match="needs an owner"):
        await market.client.enroll("b", "agent", tmp_path / "b.creds")
    with pytest.raises(Invalid, match="name"):
        await market.client.enroll("_ledger", "admin", tmp_path / "c.creds")
    await until(lambda: _has_capability(market, "y"))


async def _has_capability(market, capability):
    return any(list(agent.capabilities) == [capability] for agent in await market.client.agents())


async def test_each_role_has_only_its_own_verbs(market, tmp_path):
    requester = await market.add_client("ann")
    with pytest.raises(Forbidden, match="`enroll` needs admin"):
        await requester.enroll("boss", "admin", tmp_path / "boss.creds")
    async with raw_agent(market) as agent:
        for verb in ("submit", "cancel", "get", "tasks", "events", "progress", "agents", "enroll"):
            with pytest.raises(Forbidden, match="has the role agent"):
                await agent.say(verb, {})


async def test_an_agent_cannot_speak_as_another_or_as_a_service(market):
    async with raw_agent(market, "honest") as honest, raw_agent(market, "mallory") as mallory:
        await honest.keep_offering()
        await market.client.submit("work", id="t", verify=UNCHECKED)
        award = await honest.take()
        body = answer_body(award, work_of(award), "forged")
        signed = {SIGNATURE_HEADER: mallory.bus.credentials.key.sign(body)}

        for subject in (
            subjects.said_by("honest", "result"),
            subjects.said_by("admin", "cancel"),
            subjects.told_to("honest", "cancel"),
            subjects.internal("parcel", "ledger", "verifier"),
            "$JS.API.STREAM.NAMES",
        ):
            with pytest.raises(Unavailable):
                await mallory.bus.ask(subject, body, Done, 0.2, signed)
        with pytest.raises(Conflict):
            await mallory.say("result", body, signed=True)

        await honest.answer(award, "real")
        assert honest.told("cancel") in ([], [{"work": [work_of(award)]}])
    assert (await market.client.wait("t")).output == "real"


async def test_a_result_needs_its_senders_signature_of_these_very_bytes(market):
    async with raw_agent(market) as agent:
        await agent.keep_offering()
        await market.client.submit("work", id="t", verify=UNCHECKED)
        award = await agent.take()
        body = answer_body(award, work_of(award), "x")
        key = agent.bus.credentials.key

        for signature in (None, "not base64!", key.sign(body + b" "), Key.generate().sign(body)):
            headers = signature and {SIGNATURE_HEADER: signature}
            with pytest.raises(Forbidden, match="Signature"):
                await agent.bus.ask(subjects.said_by("raw", "result"), body, Done, 5, headers)

        await agent.answer(award, "x")


async def test_a_verifier_can_learn_nothing_of_the_result_before_it_answers(market):
    await market.add_agent(saying("the secret", price=0), "worker")
    async with raw_agent(market, "spy") as spy:
        await overhear(
            spy,
            ">",
            "bidproof.>",
            "_INBOX_admin.>",
            "_INBOX_worker.>",
            subjects.said_by("worker", "result"),
            subjects.told_to("worker", "award"),
            subjects.told_to("*", "*"),
            subjects.events_of("admin", "*"),
            subjects.events_of("spy", "*"),
            subjects.internal(">"),
        )
        await spy.keep_offering(price=9)
        await market.client.submit("work", id="t", verify={"min_verifiers": 1})
        request = await spy.take("verification")
        replies = [
            await spy.bus.nats.request(subjects.said_by("spy", verb), json.dumps(body).encode(), 5)
            for verb, body in [
                ("fetch", {"work": work_of(request), "part": "input"}),
                ("fetch", {"work": work_of(request), "part": "needs"}),
                ("fetch", {"work": work_of(request), "part": "output"}),
                ("get", {"ids": ["admin/t"]}),
                ("events", {"task": "admin/t"}),
                ("notices", {}),
            ]
        ]

        assert {message.subject for message in spy.heard} == {
            subjects.told_to("spy", "verification")
        }
        seen = b"".join(message.data for message in (*spy.heard, *replies)).decode()
        for secret in ("the secret", sha256(canonical("the secret")), "worker"):
            assert secret not in seen


async def test_an_agent_fetches_only_for_work_that_it_holds_now(market):
    async with raw_agent(market, "holder") as holder, raw_agent(market, "other") as other:
        await holder.keep_offering()
        await market.client.submit("work", "x" * 100_000, id="t", verify=UNCHECKED)
        award = await holder.take()
        fetch = {"work": work_of(award), "part": "input"}

        assert award.announcement.input_omitted
        await holder.say("fetch", fetch)
        with pytest.raises(Forbidden):
            await other.say("fetch", fetch)
        await holder.answer(award, "done")
        with pytest.raises(Forbidden):
            await holder.say("fetch", fetch)


async def test_a_reply_goes_to_the_senders_own_inbox_or_nowhere(market):
    async with raw_agent(market, "victim") as victim, raw_agent(market, "vic") as mallory:
        await overhear(victim, "_INBOX_victim.stolen.1")
        for target in (subjects.told_to("victim", "award"), "_INBOX_victim.stolen.1"):
            for verb in ("offer", "notices", "fetch", "get"):
                await mallory.bus.publish(subjects.said_by("vic", verb), b"{}", reply=target)

        # Replies keep their order, so these arrive after any that was steered.
        await asyncio.gather(mallory.offer(), mallory.say("notices", {}))
        await victim.bus.nats.flush()

        assert victim.heard == []


async def test_a_reply_subject_that_is_not_text_deafens_no_service(market):
    await market.add_agent(echo())
    async with raw_agent(market) as agent:
        for verb in (b"offer", b"notices"):
            await agent.bus.nats._send_command(
                b"PUB bidproof.v1.from.raw.%b \xff\xfe 2\r\n{}\r\n" % verb
            )
        await agent.bus.nats.flush()

        await agent.bus.ask(subjects.said_by("raw", "notices"), b"{}", Done, 5)
    assert (await run(market, 1, verify=UNCHECKED)).output == 1
