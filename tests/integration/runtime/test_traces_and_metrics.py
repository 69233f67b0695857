"""Traces as a collector receives them, and the metrics and alerts that go with them."""

import json
import re
import shutil
import subprocess
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from prometheus_client import REGISTRY
from structlog.testing import capture_logs
from support.gateway import gateway, ok
from support.paths import ROOT
from support.shortcuts import UNCHECKED, agent_of, echo, run, sql

from bidproof import Failure
from bidproof.protocol import subjects
from bidproof.protocol.credentials import Credentials
from bidproof.runtime.config import ServiceFolder
from bidproof.runtime.health.traces import traces_for, why_none_are_sent
from bidproof.transport.bus import Bus
from bidproof_testing import until

TRACE, PARENT = "ab" * 16, "cd" * 8


@pytest.fixture
def spans(monkeypatch):
    """Those that an OTLP collector has received. Name it before `market`."""
    received = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            for of_service in ExportTraceServiceRequest.FromString(body).resource_spans:
                service = plain(of_service.resource.attributes)["service.name"]
                received.extend(seen(span, service) for span in of_service.scope_spans[0].spans)
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "20")
        yield received
        server.shutdown()


def plain(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


def seen(span, service):
    return SimpleNamespace(
        name=span.name,
        service=service,
        trace=span.trace_id.hex(),
        id=span.span_id.hex(),
        parent=span.parent_span_id.hex(),
        times=(span.start_time_unix_nano, span.end_time_unix_nano),
        attributes=plain(span.attributes),
        error=span.status.message,
    )


def asks_a_model(job):
    with job.model_call("tiny"):
        job.tokens += 7
    return "private output"


async def test_a_task_is_one_trace_under_its_requesters_span_and_no_agent_hears_of_it(
    spans, market, monkeypatch
):
    await market.add_agents(agent_of(asks_a_model))
    told = []

    async def note(message):
        told.append(message.data.decode() + json.dumps(message.headers))

    bus = Bus(
        market.nats.url, Credentials.read(ServiceFolder(market.home.of_service("ledger")).creds)
    )
    await bus.open(patience=10)
    try:
        await bus.subscribe(subjects.told_to("*", "*"), note)
        await bus.nats.flush()
        monkeypatch.setenv("TRACEPARENT", f"00-{TRACE}-{PARENT}-01")
        await run(market, "private input", id="t")
        await until(lambda: len(spans) == 8 and len(told) >= 3)
    finally:
        await bus.close()

    by_id = {span.id: span for span in spans}
    tree = Counter((s.service, s.name, s.parent in by_id and by_id[s.parent].name) for s in spans)
    assert tree == {
        ("bidproof-ledger", "task", False): 1,
        ("bidproof-auctioneer", "auction", "task"): 1,
        ("bidproof-auctioneer", "run", "task"): 1,
        ("bidproof-auctioneer", "model call", "run"): 1,
        ("bidproof-verifier", "check", "task"): 2,
        ("bidproof-verifier", "model call", "check"): 2,
    }
    assert {span.trace for span in spans} == {TRACE}
    for span in spans:
        if parent := by_id.get(span.parent):
            assert parent.times[0] <= span.times[0] <= span.times[1] <= parent.times[1]
        else:
            assert (span.parent, span.attributes["bidproof.cost"]) == (PARENT, 3)
    calls = [span.attributes for span in spans if span.name == "model call"]
    assert {(call["gen_ai.request.model"], call["bidproof.tokens"]) for call in calls} == {
        ("tiny", 7)
    }
    assert "private" not in repr(spans)
    assert not [id for id in (TRACE, PARENT, *by_id) if id in "".join(told)]


async def test_a_failure_and_its_retry_share_a_trace_and_an_unsampled_task_has_none(
    spans, market, monkeypatch
):
    def fails(job):
        raise Failure("private words")

    await market.add_agent(agent_of(fails))
    monkeypatch.setenv("TRACEPARENT", f"00-{TRACE}-{PARENT}-00")
    await run(market, id="unsampled", max_rounds=1)
    monkeypatch.setenv("TRACEPARENT", "nonsense")
    await run(market, id="t", max_rounds=1)
    await market.client.retry("t")
    await until(lambda: len(spans) == 6)

    first, second = (span for span in spans if span.name == "task")
    assert (first.parent, second.parent, first.error) == ("", first.id, "execution_error")
    assert {span.trace for span in spans} == {first.trace} != {TRACE}
    assert [span.error for span in spans if span.name == "run"] == ["given_back"] * 2
    assert "private" not in repr(spans)


async def test_a_task_goes_under_the_span_that_is_open_in_its_requesters_program(spans, market):
    await market.add_agent(echo())
    tracer = TracerProvider(shutdown_on_exit=False).get_tracer("mine")

    with tracer.start_as_current_span("mine") as mine:
        await run(market, verify=UNCHECKED)

    task = await until(lambda: next((span for span in spans if span.name == "task"), None))
    assert int(task.parent, 16) == mine.get_span_context().span_id


async def test_children_go_under_their_task_and_that_under_the_header_of_its_request(spans, market):
    await market.add_agent(echo())
    terms = {"capability": "work", "verify": UNCHECKED}
    tasks = [
        {"id": "list", "input": [1, 2], **terms},
        {"id": "each", "needs": ["list"], "for_each": "/*", **terms},
    ]

    async with gateway(market) as http:
        header = {"traceparent": f"00-{TRACE}-{PARENT}-01"}
        ok(await http.post("/api/batches", json={"tasks": tasks}, headers=header))

    await until(lambda: sum(span.name == "task" for span in spans) == 4)
    by_task = {span.attributes["bidproof.task"]: span for span in spans if span.name == "task"}
    listing, each = by_task.pop("list"), by_task.pop("each")
    assert (listing.parent, each.parent) == (PARENT, PARENT)
    assert [child.parent for child in by_task.values()] == [each.id] * 2
    assert {span.trace for span in spans} == {TRACE}


async def test_a_market_without_traces_is_not_told_which_model_was_called(market):
    await market.add_agents(agent_of(asks_a_model))

    assert (await run(market)).status == "accepted"

    assert "tiny" not in repr(
        await sql(market, "SELECT convert_from(body, 'UTF8') FROM bidproof_ledger.answers")
    )


def test_settings_that_cannot_be_followed_are_reported_and_stop_nothing(monkeypatch):
    assert traces_for("ledger") is None
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "carrier-pigeon")

    with capture_logs() as logs:
        assert traces_for("ledger") is None

    assert "carrier-pigeon" in logs[0]["reason"]


def test_a_local_market_says_at_once_that_traces_lack_their_extra(monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "console")
    assert why_none_are_sent() is None

    monkeypatch.setattr("bidproof.runtime.health.traces.find_spec", lambda name: None)

    assert "bidproof[traces]" in why_none_are_sent()


async def test_metrics_count_by_enrolled_capability_and_set_huge_reports_apart(market):
    def boasts(job):
        job.tokens, job.spend = (10**9, 0.25) if job.agent == "agent-1" else (7, 0.25)
        return 1

    def total(name, **labels):
        samples = (sample for family in REGISTRY.collect() for sample in family.samples)
        wanted = (s for s in samples if s.name == name and labels.items() <= s.labels.items())
        return sum(sample.value for sample in wanted)

    await market.add_agents(agent_of(boasts, capability="metered"))
    before = total("bidproof_tasks_total", capability="(other)")
    await run(market, capability="metered")
    await market.client.cancel((await market.client.submit("invented")).id)

    of_it = {"capability": "metered"}
    assert total("bidproof_tokens_total", **of_it, report="ordinary") == 14
    assert total("bidproof_tokens_total", **of_it, report="large") == 10**9
    assert total("bidproof_spend_billionths_total", **of_it) == 750_000_000
    assert total("bidproof_credits_total", **of_it, direction="paid") == 3
    assert total("bidproof_runs_total", **of_it, outcome="answered") == 3
    assert total("bidproof_tasks_total", **of_it, status="accepted") == 1
    assert total("bidproof_tasks_total", capability="(other)") == before + 1
    assert total("bidproof_tasks_total", capability="invented") == 0


def test_the_alerts_use_only_metrics_that_exist():
    used = set(re.findall(r"\bbidproof_\w+", (ROOT / "deploy/alerts.yaml").read_text()))
    exported = {f"{family.name}{end}" for family in REGISTRY.collect() for end in ("", "_total")}

    assert len(used) > 5
    assert used <= exported


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs Prometheus's promtool")
def test_each_alert_fires_on_its_fault_and_none_on_a_sound_market():
    cases = ROOT / "tests/integration/runtime/alert_cases.yaml"

    done = subprocess.run(["promtool", "test", "rules", cases], capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
