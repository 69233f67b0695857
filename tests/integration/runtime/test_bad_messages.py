"""Every verb that a service serves is sent what no client would send."""

import json
from importlib import import_module
from random import Random

import pytest
from support.shortcuts import UNCHECKED, echo, raw_agent, run, sql

from bidproof import BidproofError, Forbidden, Invalid, TooLarge
from bidproof.protocol import subjects
from bidproof.protocol.base import Message
from bidproof.protocol.keys import SIGNATURE_HEADER, Key
from bidproof.protocol.limits import MAX_NESTING, MAX_VALUE_BYTES
from bidproof.runtime.config import SERVICES
from bidproof.transport.parts import MAX_BODY_BYTES
from bidproof_executor.rules import answer_body, work_of

ROUTES = {
    verb: route
    for service in (import_module(f"bidproof_{name}.service").SERVICE for name in SERVICES)
    for verb, route in {**service.rules.commands, **service.queries}.items()
    if not getattr(route, "overheard", False)
}
SIGNED = [verb for verb, route in ROUTES.items() if getattr(route, "signed", False)]

NO_MESSAGE = [
    b"{",
    b"[]",
    b"null",
    b"{} {}",
    b"\xff\xfe\x00",
    b'{"id": "\xc3"}',
    b'{"id": "\\ud800"}',
    b"[" * 100_000,
    b'{"id":' * 5000 + b"1" + b"}" * 5000,
]


def nested(depth):
    return [nested(depth - 1)] if depth else 0


# Values that a model may let through, and that a rule, Postgres or a reply may then choke on.
TEXTS = ["a", "first", "admin/first", "0" * 64, "", " ", "\0", "a\0", "a.b *>\r\n", "'%_\\", "/"]
TEXTS += ["\U0010ffff", "é" * 200, "x" * 2001, "9999-12-31T23:59:59-23:59", "0001-01-01T00:00:00Z"]
INTEGERS = [1, 2, 0, -1, 2**31 - 1, 2**31, 2**63 - 1, 2**63, -(2**63) - 1, 10**400]
NUMBERS = [0.5, 1, 0, 1e-320, 1e308, float("nan"), float("inf")]
ANYTHING = [None, True, {}, [], {"\0": "\0"}, nested(MAX_NESTING), nested(190)]
ANYTHING += TEXTS + INTEGERS + NUMBERS


def almost_valid(schema, definitions, random):
    """A value in the shape of a JSON Schema, with awkward values at some of its leaves."""

    def like(part):
        return almost_valid(part, definitions, random)

    def leaf(values):
        return random.choice(values if random.random() < 0.3 else values[:2])

    if "$ref" in schema:
        return like(definitions[schema["$ref"].rpartition("/")[2]])
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return like(random.choice(choices))
    if "enum" in schema or "const" in schema:
        return random.choice(schema.get("enum") or [schema["const"]])
    match schema.get("type") if random.random() > 0.02 else None:
        case "object" if "properties" in schema:
            return {
                name: like(part)
                for name, part in schema["properties"].items()
                if name in schema.get("required", ()) or random.random() < 0.25
            }
        case "object":
            patterned = schema.get("patternProperties", {}).values()
            values = next(iter(patterned), schema.get("additionalProperties"))
            return {leaf(TEXTS): like(values if isinstance(values, dict) else {})}
        case "array":
            return [like(schema.get("items", {})) for _ in range(random.randint(0, 2))]
        case "string":
            return "0" * 64 if "{64}" in schema.get("pattern", "") else leaf(TEXTS)
        case "integer":
            return leaf(INTEGERS)
        case "number":
            return leaf(NUMBERS)
        case "boolean":
            return random.random() < 0.5
        case "null":
            return None
    return random.choice(ANYTHING)


@pytest.fixture
async def speakers(market):
    """One for each role, in a market with tasks that their messages can name."""
    await market.add_agent(echo(capability="good"))
    await run(market, 1, "good", id="first", verify=UNCHECKED)
    async with (
        raw_agent(market, "boss", role="admin", capabilities={}) as admin,
        raw_agent(market, "judge", role="arbiter", capabilities={}) as arbiter,
        raw_agent(market) as agent,
    ):
        await admin.say("submit", {"tasks": [{"id": "first", "capability": "good"}]}, Message)
        yield {"admin": admin, "arbiter": arbiter, "agent": agent}


async def assert_unharmed(market):
    assert (await run(market, 2, "good", verify=UNCHECKED)).output == 2
    for service in SERVICES:
        assert await sql(market, f"SELECT source, reason FROM bidproof_{service}.set_aside") == []


async def refusal_of(speakers, verb, body):
    """What someone who may use the verb is told, or None if the request is carried out."""
    speaker = next(speaker for role, speaker in speakers.items() if role in ROUTES[verb].roles)
    try:
        await speaker.say(verb, body, Message, signed=verb in SIGNED)
    except BidproofError as error:
        return error
    return None


def is_clear(error):
    """It blames the request and not the service, and does not echo a flood."""
    blames_service = error.code == "unavailable" or "could not" in str(error)
    return not blames_service and 0 < len(str(error)) < 5000


async def test_every_verb_refuses_what_is_not_its_message(market, speakers):
    random = Random(1)
    for verb in ROUTES:
        for body in (*NO_MESSAGE, b"?" + random.randbytes(random.randrange(300))):
            error = await refusal_of(speakers, verb, body)
            assert isinstance(error, Invalid) and is_clear(error), (verb, body[:40], error)
    await assert_unharmed(market)


@pytest.mark.market(requests_per_second=1e6)
async def test_every_verb_refuses_an_oversized_message_without_echoing_it(market, speakers):
    for place, (verb, route) in enumerate(ROUTES.items()):
        field = next(iter(route.model.model_fields), "unknown")
        size = MAX_BODY_BYTES - 100 if place % 10 == 0 else 300_000  # the largest are slow to send
        body = b'{"%b": [["%b"]]}' % (field.encode(), b"x" * size)
        error = await refusal_of(speakers, verb, body)
        assert isinstance(error, Invalid | TooLarge) and is_clear(error), (verb, error)
    await assert_unharmed(market)


async def test_every_verb_carries_out_or_clearly_refuses_an_almost_valid_message(market, speakers):
    unclear, carried_out = {}, set()
    for verb, route in ROUTES.items():
        random, schema = Random(verb), route.model.model_json_schema()
        bodies = {
            json.dumps(almost_valid(schema, schema.get("$defs"), random)): None for _ in range(25)
        }
        for body in bodies:
            if not (error := await refusal_of(speakers, verb, body.encode())):
                carried_out.add(verb)
            elif not is_clear(error):
                unclear[verb] = (body[:500], str(error)[:200])
                break
    assert unclear == {}
    assert {"submit", "offer", "get", "steer"} <= carried_out  # so they do reach the rules
    await assert_unharmed(market)


@pytest.mark.parametrize("moment", ["9999-12-31T23:59:59-23:59", "0001-01-01T00:00:00+01:00"])
def test_a_time_that_postgres_could_not_be_sent_is_refused(moment):
    with pytest.raises(Invalid, match="years 1 to 9999"):
        ROUTES["prune"].model.from_json(json.dumps({"before": moment}))


async def test_a_wrongly_signed_answer_is_refused_and_costs_its_agent_nothing(market, speakers):
    agent, body = speakers["agent"], b"{}"
    await agent.keep_offering()
    await market.client.submit("work", id="held", verify=UNCHECKED)
    award = await agent.take()
    key = agent.bus.credentials.key
    forgeries = [
        Key.generate().sign(body),
        key.sign(b"{ }"),
        key.sign(body)[:-4],
        "é",
        "A" * 99_999,
    ]
    for verb in SIGNED:
        for headers in (None, *({SIGNATURE_HEADER: forgery} for forgery in forgeries)):
            with pytest.raises(Forbidden, match="signature"):
                await agent.bus.ask(subjects.said_by("raw", verb), body, Message, 10, headers)

    await agent.answer(award, "signed")
    assert (await market.client.wait("held", timeout=30)).output == "signed"
    await assert_unharmed(market)


@pytest.mark.market(backoff_seconds=0)
async def test_an_answer_to_held_work_is_refused_if_its_output_passes_a_limit(market, speakers):
    agent = speakers["agent"]
    await agent.keep_offering()
    await market.client.submit("work", id="held", max_rounds=9, verify=UNCHECKED)
    for output in (nested(MAX_NESTING + 1), "x" * MAX_VALUE_BYTES, float("nan"), [float("inf")]):
        award = await agent.take()
        with pytest.raises((Invalid, TooLarge), match="output"):
            await agent.say("result", answer_with(award, output), signed=True)

    await agent.answer(await agent.take(), nested(MAX_NESTING))
    assert (await market.client.wait("held", timeout=30)).output == nested(MAX_NESTING)
    await assert_unharmed(market)


def answer_with(award, output):
    return json.loads(answer_body(award, work_of(award), None)) | {"output": output}


async def test_no_header_or_reply_subject_deafens_a_service(market, speakers):
    bus = speakers["agent"].bus
    odd_headers = [
        b"NATS/1.0\r\nBig: %b\r\n\r\n" % (b"x" * 4_000_000),
        b"NATS/1.0\r\n%b\r\n" % b"".join(b"%d: x\r\n" % n for n in range(100_000)),
        b"NATS/1.0\r\n\xff: \xfe\r\n\r\n",
        b"NATS/1.0 \xff\xfe\xfd \xff\r\n\r\n",
        b"NATS/1.0 503\r\n\r\n",
        b"NATS/1.0",
        b"?",
    ]
    odd_replies = [b"\xff\xfe", "_INBOX_raw.é".encode(), b"_INBOX_raw." + b"x" * 3000]
    for verb in ("notices", *SIGNED):
        subject = subjects.said_by("raw", verb).encode()
        for headers in odd_headers:
            sizes = b"%d %d" % (len(headers), len(headers) + 2)
            await bus.nats._send_command(b"HPUB %b %b\r\n%b{}\r\n" % (subject, sizes, headers))
        for reply in odd_replies:
            await bus.nats._send_command(b"PUB %b %b 2\r\n{}\r\n" % (subject, reply))
        await bus.nats.flush()
        # Asked once: a service that had to reconnect would never answer it.
        with pytest.raises((Invalid, Forbidden)):
            await bus.ask(subject.decode(), b"[]", Message, 20)
    await assert_unharmed(market)
