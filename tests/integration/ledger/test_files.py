import base64
import random

import pytest
from support.shortcuts import UNCHECKED, agent_of, raw_agent, run, sql

from bidproof import Agent, FileRef, Forbidden, Invalid, NotFound, TooLarge
from bidproof.protocol.json_values import sha256
from bidproof.protocol.limits import MAX_FILE_BYTES, MIB
from bidproof.protocol.work import Uploaded
from bidproof_executor.rules import work_of

CONTENT = random.Random(1).randbytes(2 * MIB + 17)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").write_bytes(CONTENT)
    return tmp_path / "source"


def reverse(job):
    (job.out / "reversed.bin").write_bytes(job.files["in é.bin"].read_bytes()[::-1])
    (job.out / "empty").touch()


def writing(content, **terms):
    return agent_of(lambda job: (job.out / "f").write_text(content) and None, **terms)


async def test_files_go_in_and_out_and_each_content_is_stored_once(market, source, tmp_path):
    folders = []
    await market.add_agents(agent_of(lambda job: folders.append(job.folder) or reverse(job)))
    await (await market.add_client("ann")).upload(source)

    done = await run(market, files={"in é.bin": source})

    await market.client.download(done.id, done.output_files["reversed.bin"], tmp_path / "got")
    assert (done.basis, (tmp_path / "got").read_bytes()) == ("consensus", CONTENT[::-1])
    assert done.output_files["empty"].size == 0
    ((stored,),) = await sql(market, "SELECT sum(length(data)) FROM bidproof_ledger.chunks")
    assert stored == 2 * len(CONTENT)
    assert not any(folder.exists() for folder in folders)


async def test_results_whose_files_differ_do_not_agree(market, tmp_path):
    for content in "abc":
        await market.add_agent(writing(content), content)

    done = await run(market)

    assert done.status == "disputed"
    for answer in done.answers:
        await market.client.download(done.id, answer.files["f"], tmp_path / "got")
        assert (tmp_path / "got").read_text() == answer.agent


async def test_dependants_and_reviewers_get_a_results_files(market):
    reviewer = Agent()
    reviewer.reviewer("work")(lambda job: job.result_files["f"].read_text() == "made")
    await market.add_agent(reviewer)
    await market.add_agent(writing("made"))
    await market.add_agent(agent_of(lambda j: j.needs[0].paths["f"].read_text(), capability="use"))

    made = await run(market, verify={"method": "review", "min_verifiers": 1})

    assert (await run(market, capability="use", needs=[made.id], verify=UNCHECKED)).output == "made"


async def test_a_files_name_cannot_leave_the_jobs_folder(market):
    for name in ("../x", "/etc/x", "a/b", "a\\b", "..", "", "a\nb", "é" * 128):
        with pytest.raises(Invalid, match="not a plain file name"):
            await market.client.submit("work", files={name: FileRef(sha256="0" * 64, size=1)})


async def test_a_link_is_never_sent_as_a_result(market, source):
    await market.add_agent(agent_of(lambda job: (job.out / "x").symlink_to(source)))

    done = await run(market, max_rounds=1)

    assert done.error.message == "cannot send its files: 'x' is not a plain file"


async def test_a_file_past_the_limit_is_refused_before_it_is_read(market, tmp_path):
    with (tmp_path / "huge").open("wb") as sparse:
        sparse.truncate(MAX_FILE_BYTES + 1)

    with pytest.raises(TooLarge, match="256 MiB"):
        await market.client.upload(tmp_path / "huge")


async def test_knowing_a_hash_gives_no_access_to_a_file(market, source, tmp_path):
    secret = await market.client.upload(source)
    await market.client.submit("other", id="private", files={"secret": secret})
    ann = await market.add_client("ann")
    async with raw_agent(market) as agent:
        await agent.keep_offering()
        await ann.submit("work", id="t", verify=UNCHECKED, max_rounds=1)
        award = await agent.take()
        work = work_of(award)

        with pytest.raises(NotFound, match="has not been uploaded"):
            await ann.submit("work", files={"stolen": secret})
        with pytest.raises(Forbidden):
            await ann.download("t", secret, tmp_path / "got")
        with pytest.raises(Forbidden):
            await agent.say("fetch", {"work": work, "part": "file", "sha256": secret.sha256})
        asked = await agent.say("upload", {"work": work, "file": secret.model_dump()}, Uploaded)
        assert (asked.complete, asked.offset) == (False, 0), "nor does it learn that it exists"
        await agent.answer(award, None, files={"stolen": secret.model_dump()})

        assert (await ann.wait("t")).error.message == "its file 'stolen' was not uploaded"
        with pytest.raises(Forbidden, match="does not hold"):
            await agent.say("upload", {"work": work, "file": secret.model_dump()})


async def test_an_upload_resumes_and_is_kept_only_under_its_true_hash(market, source):
    async with raw_agent(market, "ann", role="requester") as ann:

        async def send(file, offset, data):
            chunk = {"file": file, "offset": offset, "data": base64.b64encode(data).decode()}
            return await ann.say("upload", chunk, Uploaded)

        with pytest.raises(Invalid, match="does not have the hash"):
            await send({"sha256": sha256(b"real"), "size": 4}, 0, b"fake")
        file = FileRef.of(source).model_dump()
        repeats = [await send(file, 0, CONTENT[:MIB]) for _ in range(2)]

    assert [reply.offset for reply in repeats] == [MIB, MIB]
    await (await market.add_client("ann", capabilities={"work": 1.0})).upload(source)
    stored = await sql(market, "SELECT data FROM bidproof_ledger.chunks ORDER BY start")
    assert b"".join(row["data"] for row in stored) == CONTENT
