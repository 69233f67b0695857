"""Schemathesis against a real gateway. Set BIDPROOF_FUZZ_EXAMPLES for a longer search."""

import asyncio
import os
import re
import sys

import pytest
from support.gateway import gateway, ok

EXAMPLES = os.environ.get("BIDPROOF_FUZZ_EXAMPLES", "2")
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
]

# Requests that would stay open are cut short, and writes find something to write to.
CONFIG = """
[[operations]]
include-operation-id = "stream_events"
parameters = { follow = "false" }

[[operations]]
include-operation-id = "get_task"
parameters = { wait = 0 }

[[operations]]
include-method = ["POST", "PATCH"]
parameters = { "path.id" = "it" }
"""


@pytest.mark.timeout(180 + 30 * int(EXAMPLES))
async def test_no_generated_request_gets_a_500_or_an_undocumented_answer(market, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    await market.client.submit("work", id="it", submission="it")
    await market.client.campaign("it").create()
    await market.client.decisions.create(id="it", title="Title", question="Which?")

    async with gateway(market) as http:
        document = await http.get("/openapi.json")
        fuzzer = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "schemathesis.cli", "run", str(document.url)),
            *("--header", f"Authorization: {http.headers['Authorization']}"),
            *("--checks", ",".join(CHECKS), "--phases", "fuzzing", "--max-examples", EXAMPLES),
            *("--seed", "1", "--suppress-health-check", "all", "--request-timeout", "60"),
            # A made-up webhook would have the market post to somebody's host.
            *("--exclude-operation-id", "set_webhook"),
            cwd=tmp_path,
            env={**os.environ, "no_proxy": "*"},
            stdout=asyncio.subprocess.PIPE,
        )
        try:
            report = (await fuzzer.communicate())[0].decode()
        finally:
            if fuzzer.returncode is None:
                fuzzer.kill()

    print(report)
    assert fuzzer.returncode == 0
    operations = sum(map(len, ok(document)["paths"].values()))
    assert int(re.search(r"Tested: (\d+)", report)[1]) == operations - 1
