"""A program can tell refusals apart without reading their text."""

import pytest
from support.gateway import gateway

from bidproof import BidproofError
from bidproof.protocol.files import FileRef


async def refusal_of(call):
    with pytest.raises(BidproofError) as raised:
        await call
    return raised.value.code, raised.value.reason, raised.value.about


async def test_refusals_of_one_code_differ_in_their_reason(market):
    client, file = market.client, FileRef(sha256="0" * 64, size=1)
    await client.submit("work", 1, id="t")
    turn = {"id": "none", "lane": "a", "round": 1}

    assert [
        await refusal_of(client.get("other")),
        await refusal_of(client.submit("work", needs=["other"])),
        await refusal_of(client.submit("work", id="u", files={"f": file})),
        await refusal_of(client.submit("work", campaign=turn)),
        await refusal_of(client.submit("work", 2, id="t")),
        await refusal_of(client.retry("t")),
    ] == [
        ("not_found", "unknown_task", "other"),
        ("not_found", "unknown_need", "other"),
        ("not_found", "not_uploaded", "u"),
        ("not_found", "unknown_campaign", "none"),
        ("conflict", "id_taken", "t"),
        ("conflict", "wrong_status", None),
    ]


async def test_http_gives_the_reason_too_and_leaves_it_out_where_there_is_none(market):
    async with gateway(market) as http:
        missing = (await http.get("/api/tasks/other")).json()["error"]
        unrouted = (await http.get("/api/nothing")).json()["error"]

    assert (missing["reason"], missing["about"]) == ("unknown_task", "other")
    assert unrouted.keys() == {"code", "message"}
