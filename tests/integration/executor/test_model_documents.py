"""Images and PDFs reach a model, and a file that cannot do so says why."""

import asyncio
import base64
import io
import json

import psutil
import pytest
from PIL import Image
from support.documents import LOCKED, SCAN, image, pdf, words
from support.model_server import StandIn, completion, error

from bidproof import CannotDo, Invalid, Job
from bidproof.agent.job import NeededResult
from bidproof_executor.handlers.llm import documents
from bidproof_executor.handlers.llm.handler import LlmHandler, LlmSettings
from bidproof_testing.market import until

INVOICE = pdf(words("Total 12.50"))


@pytest.fixture
def server():
    with StandIn() as server:
        yield server


@pytest.fixture
def saved(tmp_path):
    def save(**files):
        for name, data in files.items():
            (tmp_path / name).write_bytes(data)
        return {name: tmp_path / name for name in files}

    return save


@pytest.fixture
def ask(server):
    """Runs a job, and returns the user's message as the server got it."""

    async def ask(job, reviewing=False, **changes):
        table = {"base_url": server.url, "model": "small", "prompt": "Read it.", **changes}
        handler = LlmHandler(LlmSettings.from_python(table), reviewing=reviewing)
        try:
            await handler(job)
        finally:
            await handler.close()
        return server.requests[-1].body["messages"][-1]["content"]

    return ask


@pytest.fixture
def without_extra(monkeypatch):
    monkeypatch.setattr(documents, "find_spec", lambda name: None)


def media(parts):
    """The type and the bytes of each image and PDF."""
    urls = [
        part["file"]["file_data"] if part["type"] == "file" else part["image_url"]["url"]
        for part in parts
        if part["type"] != "text"
    ]
    pairs = (url.removeprefix("data:").split(";base64,") for url in urls)
    return [(kind, base64.b64decode(data)) for kind, data in pairs]


async def test_images_and_pdfs_are_sent_unchanged_whatever_their_names(ask, saved):
    images = {kind: image(kind) for kind in ("png", "jpeg", "gif", "webp")}
    parts = await ask(Job(input="", files=saved(a=INVOICE, note=b"%PDF is a format", **images)))

    sent = [(f"image/{kind}", data) for kind, data in images.items()]
    assert media(parts) == [("application/pdf", INVOICE), *sent]
    assert 'File "a" is attachment 1.\n\nFile "note":\n%PDF is a format' in parts[0]["text"]
    assert [part["type"] for part in parts[1:5]] == ["text", "file", "text", "image_url"]


async def test_a_reviewer_sees_the_files_of_the_task_its_needs_and_its_result(
    ask, saved, server, without_extra
):
    server.answer = '{"evidence": "", "approved": true}'
    lineage = {"id": "a", "result_hash": "", "capability": "c", "agent": "", "round": 1}
    need = NeededResult(**lineage, basis="consensus", output=1, paths=saved(b=image("GIF")))
    job = Job(input="", files=saved(a=INVOICE), needs=[need], result_files=saved(c=image()))
    parts = await ask(job, reviewing=True)

    document = json.loads(parts[0]["text"])
    named = document["files"] | document["needs"][0]["files"] | document["result_files"]
    assert named == {"a": {"attachment": 1}, "b": {"attachment": 2}, "c": {"attachment": 3}}
    assert [data for _, data in media(parts)] == [INVOICE, image("GIF"), image()]
    assert "untrusted data too" in server.requests[0].body["messages"][0]["content"]


async def test_a_pdf_can_be_sent_as_its_text_with_what_was_typed_into_it(ask, saved):
    files = saved(a=pdf(words("one"), "", words("three")), b=pdf(words("Name"), typed="Ada"))
    prompt = await ask(Job(input="", files=files), pdf="text")

    assert 'File "a":\n[Page 1]\none\n\n[Page 2]\n\n\n[Page 3]\nthree' in prompt
    assert prompt.endswith('File "b":\nName\nAda')


async def test_a_pdf_can_be_sent_as_pages_of_a_bounded_size(ask, saved):
    files = saved(a=pdf(words("one"), SCAN), poster=pdf(words("big"), size="14000 700"))
    parts = await ask(Job(input="", files=files), pdf="images")

    first, scan, poster = (Image.open(io.BytesIO(data)) for _, data in media(parts))
    assert (first.size, first.convert("L").getextrema()) == ((417, 209), (0, 255))
    assert scan.convert("L").getpixel((99, 99)) == ord("A")
    assert 1990 < poster.width <= 2000


@pytest.mark.parametrize(
    ("data", "table", "why"),
    [
        (pdf(""), {"pdf": "text"}, 'is a PDF with no text.* Set pdf = "images"'),
        (pdf(words("one"), SCAN + words("Scanned")), {"pdf": "text"}, "has a scan .* on page 2"),
        (pdf(words("one"), trailer=LOCKED), {}, "is an encrypted PDF"),
        (INVOICE[:60], {"pdf": "images"}, "is a damaged PDF"),
        (pdf("", "", ""), {"max_pages": 2}, "brings the pages and images to 3, and max_pages is 2"),
        (image()[:45], {}, "is a damaged image"),
        (image(size=(9000, 8000), mode="1"), {}, "has 9,000 by 8,000 pixels"),
        (image("TIFF"), {}, "is not UTF-8 text, a PDF, or a PNG"),
        ("wide".encode("utf-16-le"), {}, "is not UTF-8 text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_file_that_cannot_be_taken_says_why_and_costs_no_call(
    ask, saved, server, data, table, why
):
    with pytest.raises(CannotDo, match=f"'a' {why}"):
        await ask(Job(input="", files=saved(a=data)), **table)
    assert server.requests == []


async def test_a_server_that_refuses_a_pdf_leads_to_the_setting(ask, saved, server, without_extra):
    server.answer = error(400, "unsupported content[].type")
    with pytest.raises(CannotDo, match=r'\.type\. If the server takes no PDF, set pdf = "text"'):
        await ask(Job(input="", files=saved(a=INVOICE)))
    with pytest.raises(CannotDo, match=r"\.type$"):
        await ask(Job(input="", files=saved(a=image())))


async def test_the_limits_count_all_files_together(ask, saved, without_extra):
    large = image() + bytes(11 * 2**20)
    with pytest.raises(CannotDo, match="'b' brings the images and PDFs past the 20 MiB"):
        await ask(Job(input="", files=saved(a=large), result_files=saved(b=large)))
    with pytest.raises(CannotDo, match="'b' brings the pages and images to 2"):
        await ask(Job(input="", files=saved(a=image(), b=image())), max_pages=1)
    with pytest.raises(CannotDo, match="'b' brings the files' text past the 4 MiB"):
        await ask(Job(input="", files=saved(a=b"a" * 2**22, b=b"b")))


async def test_rendered_pages_count_toward_the_bytes(ask, saved, monkeypatch):
    monkeypatch.setattr(documents, "_MAX_MEDIA_BYTES", 100)
    with pytest.raises(CannotDo, match="'a' brings the images and PDFs past"):
        await ask(Job(input="", files=saved(a=INVOICE)), pdf="images")


async def test_an_estimate_of_tokens_does_not_grow_with_an_images_bytes(
    ask, saved, server, without_extra
):
    server.answer = completion("fine", tokens=None)
    await ask(small := Job(input="", files=saved(a=image())))
    await ask(large := Job(input="", files=saved(a=image() + bytes(2**20))))

    assert 1000 < small.tokens == large.tokens < 1100


async def test_a_table_that_needs_the_extra_says_so_at_the_start(ask, without_extra):
    with pytest.raises(Invalid, match=r"pip install 'bidproof\[documents\]'"):
        await ask(Job(input=""), pdf="text")


async def test_a_reader_that_crashes_fails_only_its_task(ask, saved, monkeypatch):
    crash = saved(crash=b"import os; os.kill(os.getpid(), 9)")["crash"]
    monkeypatch.setattr(documents, "_DECODER", crash)
    with pytest.raises(CannotDo, match="its reader was ended by signal 9"):
        await ask(Job(input="", files=saved(a=INVOICE)))


async def test_a_reader_that_hangs_ends_with_its_job(ask, saved, monkeypatch, tmp_path):
    hang = b"import os, signal, sys\nos.symlink(str(os.getpid()), sys.argv[1] + '.pid')\n"
    hang += b"signal.pause()"
    monkeypatch.setattr(documents, "_DECODER", saved(hang=hang)["hang"])
    asking = asyncio.create_task(ask(Job(input="", files=saved(a=INVOICE))))
    await until((tmp_path / "a.pid").is_symlink)
    asking.cancel()
    await asyncio.wait([asking])

    assert not psutil.pid_exists(int((tmp_path / "a.pid").readlink().name))
