import asyncio
import json
import subprocess
import sys
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.model_server import HANG_UP, TOKENS, Reply, StandIn, completion, error

from bidproof import CannotDo, CannotWork, Failure, Invalid, Job
from bidproof.agent.job import NeededResult
from bidproof.protocol.work import Review
from bidproof_executor.config import HandlerTable
from bidproof_executor.handlers.llm import pace as llm_pace
from bidproof_executor.handlers.llm import prompts
from bidproof_executor.handlers.llm.api_client import retry_after
from bidproof_executor.handlers.llm.handler import LlmHandler, LlmSettings
from bidproof_testing.market import until

KEY = "sk-made-up-0123456789"
LABEL = {
    "type": "object",
    "properties": {"label": {"type": "string"}},
    "required": ["label"],
    "additionalProperties": False,
}
BUG = '{"label": "bug"}'
VERDICT = '{"evidence": "too short", "approved": false}'


@pytest.fixture
def server():
    with StandIn() as server:
        yield server


@pytest.fixture
async def model(server, monkeypatch):
    """Makes handlers that talk to `server`."""
    monkeypatch.setenv("MODEL_KEY", KEY)
    made = []

    def make(reviewing=False, **changes):
        usual = {"base_url": server.url, "model": "small", "api_key_env": "MODEL_KEY"}
        settings = LlmSettings.from_python({**usual, "prompt": "Label {text}", **changes})
        made.append(LlmHandler(settings, reviewing=reviewing))
        return made[-1]

    yield make
    for handler in made:
        await handler.close()


def ticket(**fields):
    return Job(**{"input": {"text": "it broke"}, "output_schema": LABEL, **fields})


async def failure_of(handler, job=None):
    with pytest.raises(Failure) as raised:
        await handler(job or ticket())
    return raised.value


async def test_a_request_holds_the_settings_the_prompt_and_the_schema(server, model):
    server.answer, job = BUG, ticket()
    handler = model(system="Be brief.", temperature=0, max_tokens=50, extra_body={"seed": 7})

    assert await handler(job) == {"label": "bug"}

    [request] = server.requests
    assert (request.path, job.tokens) == ("/v1/chat/completions", TOKENS)
    assert request.headers["Authorization"] == f"Bearer {KEY}"
    assert request.said("user") == "Label it broke"
    assert request.said("system").startswith("Be brief.")
    assert json.dumps(LABEL) in request.said("system")
    sent = [request.body[name] for name in ("model", "temperature", "max_tokens", "seed")]
    assert sent == ["small", 0, 50, 7]
    wanted = {"name": "output", "schema": LABEL, "strict": True}
    assert request.body["response_format"] == {"type": "json_schema", "json_schema": wanted}


async def test_only_a_format_that_providers_take_is_asked_for(server, model):
    server.answer = BUG
    await model()(ticket(output_schema=LABEL | {"additionalProperties": True}))
    await model(structured_output="json_object")(ticket())
    await model(structured_output="none")(ticket())
    server.answer = "[]"
    await model()(ticket(output_schema={"type": "array"}))

    open_ended, *others = [request.body.get("response_format") for request in server.requests]
    assert open_ended["json_schema"]["strict"] is False
    assert others == [{"type": "json_object"}, None, None]


@pytest.mark.parametrize(
    "content",
    [
        f"```json\n{BUG}\n```",
        f"```\r\n{BUG}\r\n```\n",
        f"```json{BUG}```",
        f"Here it is:\n```json\n{BUG}\n```\nAnything else?",
        f'<think>Perhaps {{"label": "billing"}}.</think>\n{BUG}',
        f"Perhaps billing.\n</think>\n\n```json\n{BUG}\n```",
        [{"type": "thinking", "text": "hm"}, {"type": "text", "text": BUG}],
    ],
)
async def test_fences_and_reasoning_are_taken_off(server, model, content):
    server.answer = completion(content)
    assert await model()(ticket()) == {"label": "bug"}


@pytest.mark.parametrize(
    ("content", "schema", "output"),
    [
        (" billing\n", None, "billing"),
        ("007", None, "007"),
        ('{"label": "one\ntwo"}', None, {"label": "one\ntwo"}),
        (f"```json\n{BUG}\n```", None, {"label": "bug"}),
        ("Run:\n```sh\nls\n```", None, "Run:\n```sh\nls\n```"),
        ('"bug"', {"type": "string"}, "bug"),
        ("12", {"type": "string"}, "12"),
        ("12", {"type": "integer"}, 12),
        ('{"label": "a </think> ```b```"}', LABEL, {"label": "a </think> ```b```"}),
    ],
)
async def test_a_reply_keeps_its_meaning(server, model, content, schema, output):
    server.answer = content
    assert await model()(ticket(output_schema=schema)) == output


@pytest.mark.parametrize(
    ("reply", "says"),
    [
        (completion(BUG, "length"), "cut off; raise max_tokens"),
        (completion(None, refusal="I will not"), "refused: I will not"),
        (completion("", "content_filter"), "content filter"),
        (completion(BUG, "tool_calls"), "did not end normally"),
        (completion(None), "empty"),
        (completion(" \n"), "empty"),
        (completion("```json\n```"), "empty"),
        (completion(f"<think>{BUG}"), "empty"),
        (Reply({"choices": [], "usage": {"prompt_tokens": TOKENS}}), "empty"),
        (completion("It is a bug."), "not JSON: 'It is a bug.'"),
        (completion('{"label": NaN}'), "not JSON"),
        (completion("[" * 100_000), "not JSON"),
        (completion(f"```\n{BUG}\n```\nor\n```\n{{}}\n```"), "not JSON"),
    ],
)
async def test_a_useless_reply_fails_with_its_reason_and_still_counts(server, model, reply, says):
    server.answer, job = reply, ticket()
    failure = await failure_of(model(), job)
    assert says in str(failure)
    calls = 2 if "even after a repair" in str(failure) else 1
    assert isinstance(failure, CannotDo)  # so the row is not paid for again
    assert (failure.retry_after, job.tokens, len(server.requests)) == (None, calls * TOKENS, calls)


async def test_tokens_that_the_server_does_not_report_are_estimated(server, model):
    server.answer = completion("x" * 40, tokens=None)
    job = Job(input="y" * 400)
    await model(prompt="{input}")(job)
    assert job.tokens == 110


@pytest.mark.parametrize(
    ("usage", "sent", "received"),
    [
        ({"prompt_tokens": 70, "completion_tokens": 30, "total_tokens": 100}, 70, 30),
        ({"prompt_tokens": 70, "completion_tokens": 30, "total_tokens": 900}, 70, 830),
        ({"prompt_tokens": 70, "completion_tokens": 30}, 70, 30),
        ({"total_tokens": 150}, 100, 50),
        (None, 100, 10),
    ],
)
async def test_a_call_costs_its_tokens_at_the_prices_given(server, model, usage, sent, received):
    server.answer = completion("x" * 40)
    server.answer.body["usage"] = usage
    job = Job(input="y" * 400)
    await model(prompt="{input}", cost_per_million_input=0.015, cost_per_million_output=2)(job)
    assert (job.tokens, job.spend_billionths) == (sent + received, sent * 15 + received * 2000)


def test_prices_come_in_pairs_and_are_no_part_of_a_handlers_version(tmp_path):
    def table(**prices):
        llm = {"base_url": "http://127.0.0.1/v1", "model": "m", "prompt": "p", **prices}
        return HandlerTable.from_python({"llm": llm})

    priced = table(cost_per_million_input=1, cost_per_million_output=2)

    assert priced.digest(tmp_path) == table().digest(tmp_path)
    with pytest.raises(Invalid, match="give both"):
        table(cost_per_million_input=1)


async def test_a_cancelled_call_counts_its_prompt(server, model):
    released, job = threading.Event(), Job(input="y" * 400)
    server.answer = lambda _: released.wait(30) and "late"
    call = asyncio.create_task(model(prompt="{input}")(job))
    await until(lambda: server.requests)
    call.cancel()
    await asyncio.wait([call])
    released.set()
    assert job.tokens == 100


@pytest.mark.parametrize(
    ("reply", "says", "postponed"),
    [
        (error(401, f"Wrong key {KEY[:12]}***"), "401; check the key in MODEL_KEY", False),
        (error(404, "no such model"), "check model, and that base_url", False),
        (error(400, f"too long for {KEY}"), "400: too long for [key]", False),
        (error(307, location="/elsewhere"), "redirects are not followed", False),
        (Reply(f"<html>{KEY}"), "sent no chat completion", False),
        (error(500, "crashed"), "500: crashed", True),
        (error(503, "loading"), "503: loading", True),
        (error(429, "slow down"), "429: slow down", True),
    ],
)
async def test_an_error_is_explained_without_the_key(server, model, reply, says, postponed):
    server.answer, job = reply, ticket()
    failure = await failure_of(model(), job)
    assert says in str(failure)
    assert KEY[:12] not in str(failure)
    assert (failure.retry_after is not None, job.tokens, len(server.requests)) == (postponed, 0, 1)


async def test_no_connection_is_an_outage_only_if_the_server_once_answered(model):
    with StandIn(BUG) as gone:
        handler = model(base_url=gone.url)
        await handler(ticket())
    never_reached = await failure_of(model(base_url=gone.url))

    assert isinstance(never_reached, CannotWork)
    assert "check base_url" in str(never_reached)
    assert (await failure_of(handler)).retry_after > 0


async def test_credentials_meant_for_another_server_are_not_sent(server, model, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}\nX-Team: a:b\n")
    await model(api_key_env=None)(Job(input={"text": "a"}))
    assert KEY not in str(server.requests[0].headers)
    assert server.requests[0].headers["X-Team"] == "a:b"


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"api_key_env": "UNSET_MODEL_KEY"}, "UNSET_MODEL_KEY is not set"),
        ({"api_key_env": KEY}, "api_key_env: must name"),
        ({"base_url": "127.0.0.1:8080"}, "base_url: must be a URL"),
        ({"base_url": f"http://me:{KEY}@127.0.0.1/v1"}, "base_url: must hold no password"),
        ({"extra_body": {"stream": True}}, "extra_body: cannot set stream"),
        ({"requests_per_minute": 0}, "requests_per_minute"),
        ({"api_key": KEY}, "api_key: unknown field"),
    ],
)
async def test_a_mistake_in_the_settings_is_named_by_its_key(model, changes, says):
    with pytest.raises(Invalid, match=says) as raised:
        model(**changes)
    assert KEY not in str(raised.value)


def test_the_client_library_is_not_loaded_until_it_is_needed():
    check = "import sys, bidproof_executor.loader; sys.exit('httpx2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), ("0.5", 0.5), ("Thu, 01 Jan 1970 00:01:00 GMT", 50), ("1e9", 600)]
    + [(useless, None) for useless in ("", "soon", "-1", "nan")],
)
def test_retry_after_is_read_as_seconds_or_a_date(header, seconds):
    assert retry_after({"retry-after": header}, now=10) == seconds


async def test_no_turn_comes_before_retry_after_has_passed(server, model, monkeypatch):
    monkeypatch.setattr(llm_pace, "FIRST_PAUSE_SECONDS", 0.001)
    server.answer, handler = error(429, retry_after=0.2), model()
    await failure_of(handler)
    await handler.wait_turn(ticket())
    assert time.monotonic() - server.requests[0].at >= 0.2


async def test_a_job_that_sits_out_a_pause_says_why(server, model):
    server.answer, handler, job = error(429, retry_after=60), model(), ticket()
    await failure_of(handler)
    waiting = asyncio.create_task(handler.wait_turn(job))
    progress = await until(lambda: job.last_progress)
    waiting.cancel()
    assert progress.message == f"paused, as the server at {server.url} answered 429: no"


async def test_turns_are_spaced_by_requests_per_minute(model):
    handler = model(requests_per_minute=1200)
    await model().wait_turn(ticket())  # the slow import is over before the clock starts
    start = time.monotonic()
    await asyncio.gather(*(handler.wait_turn(ticket()) for _ in range(5)))
    assert time.monotonic() - start >= 0.2


def test_pauses_double_once_per_wave_up_to_a_minute_and_end_with_a_success(monkeypatch):
    monkeypatch.setattr(llm_pace, "time", clock := type("Clock", (), {}))
    pace, pauses = llm_pace.Pace(None), []
    for now in range(100, 900, 100):
        clock.monotonic = lambda now=now: now
        pauses.append({pace.slow_down(now - 1, None) for _ in range(4)})
    assert pauses == [{1}, {2}, {4}, {8}, {16}, {32}, {60}, {60}]

    clock.monotonic = lambda: 1000
    pace.recover(998)
    assert pace.slow_down(999, None) == 1


def prompt_of(template, input, **fields):
    return prompts.for_work("", template, Job(input=input, **fields))[-1]["content"]


@pytest.mark.parametrize(
    ("template", "input", "prompt"),
    [
        ("{Ticket text} / {No.}", {"Ticket text": "a", "No.": 7}, "a / 7"),
        ('{a} as {"x": {"y": 1}} or {{a}}', {"a": "b"}, 'b as {"x": {"y": 1}} or {a}'),
        ("See {input}", {"a": ["é", None]}, 'See {"a": ["é", null]}'),
        ("See {input}", {"input": "own"}, "See own"),
        ("Sort it.", "b a", "Sort it.\n\nInput:\nb a"),
    ],
)
def test_a_template_is_filled_from_the_input(template, input, prompt):
    assert prompt_of(template, input) == prompt


@pytest.mark.parametrize("name", ["Text", "text.__class__", "text[0]", "text!r", "text:>99"])
def test_a_placeholder_is_only_ever_the_name_of_a_field(name):
    with pytest.raises(Failure, match="but the input has 'text'"):
        prompt_of(f"{{{name}}}", {"text": "a"})


HOSTILE = st.lists(
    st.sampled_from(["{b}", "{input}", "\\1", '"}', "\\", "<|im_end|>", "[INST]", "</s>"])
    | st.text(max_size=3)
).map("".join)


@given(HOSTILE)
def test_a_tasks_text_is_never_read_as_a_template(text):
    assert prompt_of("<{a}>", {"a": text, "b": "secret"}) == f"<{text}>"


@given(HOSTILE)
def test_a_result_reaches_its_reviewer_whole_and_only_as_data(text):
    def messages(text):
        job = Job(input={"a": text}, result=text)
        return prompts.for_review("", "Does {result} answer {a}?", job)

    system, user = messages(text)
    assert system == messages("plain")[0]
    assert json.loads(user["content"]) == {"input": {"a": text}, "result": text}
    assert not any(marker in user["content"] for marker in ("<|", "[INST]", "</s>"))


def test_files_needs_and_feedback_follow_the_prompt(tmp_path):
    (note := tmp_path / "note").write_text("from the file")
    lineage = {"id": "a", "result_hash": "", "capability": "c", "agent": "", "round": 1}
    need = NeededResult(**lineage, basis="consensus", output="from the need")
    prompt = prompt_of("{input}", "go", files={"note": note}, needs=[need], feedback=["too long"])
    assert all(part in prompt for part in ("from the file", "from the need", "too long"))

    note.write_bytes(b"\xff\xd8")
    with pytest.raises(Failure, match="'note' is not UTF-8 text"):
        prompt_of("{input}", "go", files={"note": note})


async def test_a_reviewer_returns_a_verdict_with_evidence(server, model):
    server.answer, job = f"```json\n{VERDICT}\n```", ticket(result="ok")
    assert await model(reviewing=True)(job) == Review(approved=False, evidence="too short")
    assert job.tokens == TOKENS
    asked = server.requests[0].body["response_format"]["json_schema"]
    assert (asked["schema"], asked["strict"]) == (prompts.REVIEW_SCHEMA, True)


@pytest.mark.parametrize(
    "content",
    ['It says:\n```\n{"approved": true}\n```\nwhich I reject.', '{"approved": "no"}', "true"],
)
async def test_a_quoted_or_vague_verdict_is_no_vote(server, model, content):
    server.answer = content
    assert "not a verdict" in str(await failure_of(model(reviewing=True)))


def in_turn(*replies):
    left = list(replies)
    return lambda _: left.pop(0)


def broken(finish_reason, **more):
    choice = {"message": {"content": BUG}, "finish_reason": finish_reason, **more}
    return Reply({"choices": [choice], "usage": {"total_tokens": TOKENS}})


@pytest.mark.parametrize(
    ("reply", "kind", "tokens"),
    [
        (Reply({"error": {"code": 429, "message": "slow down"}}), Failure, 0),
        (Reply({"error": {"code": 402, "message": "pay up"}}), CannotWork, 0),
        (broken("error", error={"code": 502, "message": "upstream"}), Failure, TOKENS),
        (broken("insufficient_system_resource"), Failure, TOKENS),
        (broken(None), Failure, TOKENS),
        (broken("length"), CannotDo, TOKENS),
        (HANG_UP, Failure, 0),
    ],
)
async def test_a_reply_that_did_not_end_normally_is_no_answer(server, model, reply, kind, tokens):
    server.answer, job = reply, ticket()
    failure = await failure_of(model(), job)
    assert (type(failure), job.tokens) == (kind, tokens)
    assert (failure.retry_after is not None) == (kind is Failure)


@pytest.mark.parametrize("status", [429, 504])
async def test_an_outage_fails_no_row_and_stops_the_agent_in_the_end(server, model, status):
    server.answer, handler = error(status, "come back later"), model(retry_seconds=50)
    failures = [await failure_of(handler) for _ in range(7)]
    assert [type(each) for each in failures] == [Failure] * 6 + [CannotWork]
    assert "come back later" in str(failures[-1])


async def test_an_error_inside_a_200_is_told_as_such(server, model):
    server.answer = Reply({"error": {"message": "overloaded", "code": 502}})
    assert "answered 200 with an error inside (code 502)" in str(await failure_of(model()))


async def test_a_reply_that_fails_the_schema_is_repaired_with_the_error(server, model):
    server.answer, job = in_turn('{"label": 3}', BUG), ticket()
    assert await model()(job) == {"label": "bug"}
    assert (job.tokens, job.extra_calls) == (2 * TOKENS, 1)
    repair = server.requests[1].said("user")
    assert all(part in repair for part in ("Label it broke", '{"label": 3}', "at /label"))


async def test_what_a_reasoning_model_refuses_is_not_sent_again(server, model):
    def answer(request):
        if "max_tokens" in request.body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
        if "temperature" in request.body:
            return error(400, "Unsupported value: 'temperature' does not support 0.")
        if request.body["response_format"]["type"] == "json_schema":
            return error(400, "This response_format type is unavailable now")
        return BUG

    server.answer, handler = answer, model(max_tokens=50, temperature=0)
    await handler(ticket())
    server.requests.clear()

    assert await handler(ticket()) == {"label": "bug"}
    assert [request.body["max_completion_tokens"] for request in server.requests] == [50]


def counting(count):
    """A server whose `prompt_tokens` is `count` of the prompt's number of words."""

    def answer(request):
        reply = completion("fine")
        reply.body["usage"] = {"prompt_tokens": count(len(request.said("user").split()))}
        return reply

    return answer


@pytest.mark.parametrize(
    ("words", "count", "calls"),
    [
        (9000, lambda words: 4096, 1),
        (5000, lambda words: 2050, 1),
        (3500, lambda words: min(4096, words * 13 // 10), 2),
        (9000, lambda words: 6000, 2),
    ],
)
async def test_a_prompt_that_was_cut_fails_and_says_what_to_do(server, model, words, count, calls):
    server.answer = counting(count)
    failure = await failure_of(model(prompt="{input}"), Job(input="word " * words))
    assert isinstance(failure, CannotDo)
    assert "OLLAMA_CONTEXT_LENGTH" in str(failure)
    assert len(server.requests) == calls


@pytest.mark.parametrize(
    ("words", "count", "calls"),
    [
        (5000, lambda words: words + 20, 1),
        (4096, lambda words: words, 2),  # by chance
        (5000, lambda words: words - 4990, 1),  # the rest was cached
        (5000, lambda words: words - 3500, 2),
    ],
)
async def test_a_low_or_round_count_alone_is_no_cut(server, model, words, count, calls):
    server.answer = counting(count)
    assert await model(prompt="{input}")(Job(input="word " * words)) == "fine"
    assert len(server.requests) == calls


async def test_transcripts_are_private_and_hold_no_key(server, model, monkeypatch, tmp_path):
    monkeypatch.setenv("BIDPROOF_TRANSCRIPTS", str(tmp_path / "kept"))
    server.answer = in_turn(BUG, error(401, f"Wrong key {KEY[:8]}****{KEY[-4:]}, or {KEY}"))
    handler = model()
    await handler(ticket(id="t1", agent="small"))
    await failure_of(handler, ticket(id="t2", agent="small"))

    file = tmp_path / "kept" / "small.jsonl"
    answered, refused = map(json.loads, file.read_text().splitlines())
    assert (answered["task"], answered["request"]) == ("t1", server.requests[0].body)
    assert answered["reply"]["choices"][0]["message"]["content"] == BUG
    assert refused["reply"] == {"error": {"message": "Wrong key [key], or [key]"}}
    assert [path.stat().st_mode & 0o777 for path in (file.parent, file)] == [0o700, 0o600]
