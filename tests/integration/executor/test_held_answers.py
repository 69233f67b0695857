import asyncio
import stat
import time
from contextlib import asynccontextmanager

import pytest
from support.shortcuts import UNCHECKED, agent_of, echo, run

import bidproof_executor
from bidproof import Agent, SetupError
from bidproof.protocol.work import is_current
from bidproof_executor.held.answers import erase
from bidproof_executor.held.database import FILE, connect, folder_of
from bidproof_testing.market import until

ROW = {"row": "r1"}


async def ask(market, input="text", reuse=ROW, **terms):
    done = await run(market, input, reuse=reuse, **{"verify": UNCHECKED, **terms})
    assert done.status == "accepted", done
    return done


async def offered(market):
    (agent,) = await market.client.agents(refresh="work")
    return agent.capabilities["work"]


@pytest.fixture
async def creds(market):
    return await market.enroll("a", capabilities={"work": 1.0})


@asynccontextmanager
async def serving(market, creds, agent):
    async def online():
        return any(each.online for each in await market.client.agents())

    stop = asyncio.Event()
    task = asyncio.create_task(bidproof_executor.serve(agent, market.nats.url, creds, stop=stop))
    try:
        await until(online)
        yield
    finally:
        stop.set()
        await task


async def test_a_row_is_answered_once_and_a_plain_task_every_time(market):
    runs, turns = [], []

    async def wait_turn(job):
        turns.append(job.id)

    await market.add_agent(echo(runs, wait_turn=wait_turn))
    await ask(market, reuse=None)
    await ask(market)
    assert (await ask(market, timeout=7)).output == "text"
    assert (len(runs), len(turns)) == (2, 2)

    await ask(market, reuse=None)
    assert len(runs) == 3


@pytest.mark.parametrize(
    ("change", "calls"),
    [
        ({"input": {"a": 1, "b": "", "c": None}}, 1),
        ({"parent": "p~123"}, 1),
        ({"input": {"a": 1, "b": 0}}, 2),
        ({"input": {"a": 2}}, 2),
        ({"reuse": {"row": "r2"}}, 2),
        ({"output_schema": {"type": "object"}}, 2),
        ({"objective": "other"}, 2),
        ({"parent": "q"}, 2),
    ],
)
async def test_only_another_question_is_asked_again(market, change, calls):
    runs, first = [], {"input": {"a": 1}, "parent": "p"}
    await market.add_agent(echo(runs))
    for parent in ("p", "q", "p~123"):
        await market.client.submit("other", id=parent)

    await ask(market, **first)
    await ask(market, **first | change)

    assert len(runs) == calls


async def test_answers_are_not_shared_between_requesters_or_agents(market):
    runs = []
    await market.add_agents(echo(runs), 2)
    other = await market.add_client("other")

    for _ in range(2):
        await ask(market, agent="agent-1")
        await ask(market, agent="agent-2")
        task = await other.submit("work", "text", reuse=ROW, verify=UNCHECKED, agent="agent-1")
        await other.wait(task.id, timeout=60)

    assert len(runs) == 3


async def test_a_run_serves_as_a_recomputation_and_a_review_is_held_too(market):
    runs, reviews = [], []
    agent = echo(runs)
    agent.reviewer("work")(lambda job: reviews.append(job.agent) or True)
    await market.add_agents(agent)

    for executor in ("agent-1", "agent-2"):
        await ask(market, agent=executor, verify={"min_verifiers": 2})
    for _ in range(2):
        await ask(market, agent="agent-1", verify={"method": "review", "min_verifiers": 2})

    assert (len(runs), len(reviews)) == (3, 2)


async def test_a_fresh_run_resumes_and_its_answer_replaces_the_held_one(market):
    calls = []
    await market.add_agent(agent_of(lambda job: calls.append(1) or len(calls)))

    freshness = (None, "x", "x", None, "y", "x")
    outputs = [(await ask(market, reuse=ROW | {"fresh": each})).output for each in freshness]

    assert outputs == [1, 2, 2, 2, 3, 4]


async def test_a_large_input_and_files_are_held_and_no_tokens_are_counted_twice(market):
    calls = []

    def handler(job):
        calls.append(job.id)
        job.tokens += 5
        (job.out / "big.bin").write_bytes(b"x" * 2_500_000)
        (job.out / "empty").touch()

    await market.add_agent(agent_of(handler))
    first, again = [await ask(market, "y" * 600_000, submission="s") for _ in range(2)]

    assert len(calls) == 1
    assert again.output_files == first.output_files != {}

    async def tokens():
        return (await market.client.submission("s").get()).tokens

    assert await until(tokens) == 5


async def test_an_edit_is_answered_anew_and_undoing_it_costs_nothing(market, creds):
    calls, seen = [], []

    def make(prompt):
        return agent_of(lambda job: calls.append(prompt) or prompt)

    for prompt in "AABA":
        async with serving(market, creds, make(prompt)):
            assert (await ask(market)).output == prompt
            seen.append(await offered(market))

    assert calls == ["A", "B"]
    assert [each.is_first_build for each in seen] == [True, True, False, False]
    assert seen[0].version == seen[0].build == seen[3].build != seen[2].build


async def test_a_version_is_kept_as_given_and_is_part_of_the_build(market, creds):
    runs = []
    for version in ("1", "1", "2"):
        async with serving(market, creds, echo(runs, version=version)):
            await ask(market)
            assert (await offered(market)).version == version

    assert len(runs) == 2


async def test_an_edit_to_a_file_that_it_reads_counts_at_once(market, creds, tmp_path):
    calls, prompt, counter = [], tmp_path / "prompt.txt", tmp_path / "count"
    counter.write_text("0")

    def handler(job):
        calls.append(job.id)
        counter.write_text(str(int(counter.read_text()) + 1))
        return prompt.read_text()

    prompt.write_text("A")
    async with serving(market, creds, agent_of(handler)):
        at_load = await offered(market)
        await ask(market)
        learned = await offered(market)
        assert is_current(at_load.build, learned.build) and learned.is_first_build
        prompt.write_text("B")
        assert not is_current(learned.build, (await offered(market)).build)
        assert (await ask(market)).output == "B"
    async with serving(market, creds, agent_of(handler)):
        assert (await ask(market)).output == "B"
        prompt.write_text("A")
        assert (await ask(market)).output == "A"

    assert len(calls) == 2


async def test_a_lost_store_never_makes_an_edited_agent_look_unchanged(market, creds, tmp_path):
    prompt, builds = tmp_path / "prompt.txt", []
    for text in "AB":
        prompt.write_text(text)
        async with serving(market, creds, agent_of(lambda job: prompt.read_text())):
            await ask(market)
            builds.append((await offered(market)).build)
        (folder_of(creds) / FILE).write_bytes(b"damaged" * 1000)

    assert not is_current(*builds)


async def test_it_works_on_where_no_store_can_be_made(market, creds):
    runs = []
    folder_of(creds).touch()
    async with serving(market, creds, echo(runs)):
        assert [(await ask(market)).output for _ in range(2)] == ["text", "text"]
        assert not (await offered(market)).is_first_build

    assert len(runs) == 2


async def test_a_full_disk_fails_no_job_and_hides_no_held_answer(market, creds, monkeypatch):
    def cramped(folder):
        connection = connect(folder)
        connection.execute("PRAGMA max_page_count = 30")
        return connection

    calls = []
    monkeypatch.setattr("bidproof_executor.held.database.connect", cramped)
    agent = agent_of(lambda job: calls.append(job.input) or "x" * job.input)
    async with serving(market, creds, agent):
        for size in (1, 500_000, 1, 500_000):
            assert len((await ask(market, size)).output) == size

    assert calls == [1, 500_000, 500_000]


async def test_an_answer_that_the_market_refuses_is_not_held(market):
    outputs = iter([{"other": 1}, {"label": 1}])
    await market.add_agent(agent_of(lambda job: next(outputs)))

    done = await ask(market, verify=UNCHECKED | {"compare": {"only": ["/label"]}})

    assert done.output == {"label": 1}


async def test_the_least_recently_used_answers_make_room(market, creds, monkeypatch):
    calls = []
    monkeypatch.setenv("BIDPROOF_HELD_MIB", "1")
    agent = agent_of(lambda job: calls.append(job.input) or job.input * 400_000)
    async with serving(market, creds, agent):
        for input in "abacab":
            await ask(market, input)

    assert calls == list("abcb")


async def test_a_bad_limit_is_named(market, creds, monkeypatch):
    monkeypatch.setenv("BIDPROOF_HELD_MIB", "1GB")
    agent = Agent()
    agent.handler("work")(lambda job: 1)

    with pytest.raises(SetupError, match="BIDPROOF_HELD_MIB is '1GB'"):
        await bidproof_executor.serve(agent, market.nats.url, creds)


async def test_the_store_is_private_and_erasing_leaves_no_text_in_it(market, creds):
    runs, folder = [], folder_of(creds)

    def content():
        return b"".join(file.read_bytes() for file in folder.iterdir())

    async with serving(market, creds, echo(runs)):
        await ask(market, "confidential")
        assert {stat.S_IMODE(p.stat().st_mode) & 0o77 for p in (folder, *folder.iterdir())} == {0}
        assert erase(folder, time.time() - 60) == 0
        assert b"confidential" in content()

        assert erase(folder, time.time()) == 1
        assert b"confidential" not in content()
        await ask(market, "confidential")

    assert len(runs) == 2
