import io
import json
import os
import sys
from pathlib import Path

import openpyxl
import pytest

from bidproof import Invalid
from bidproof.protocol.keys import Key
from bidproof_cli.batches.submit import prepare

FILES = {
    "outside.txt": "",
    "work-2/beside.txt": "",
    "work/scans/17.pdf": "scan",
    "work/.env": "",
    "work/prod.env": "",
    "work/.git/config": "",
    "work/.bidproof/postgres/password": "",
    "work/state/postgres/password": "",
    "work/deployment/admin.creds": "",
    "work/deployment/nats.url": "",
    "work/deployment/services/ledger/database.url": "",
    "work/ann.creds": "",
    "work/id_test": "-----BEGIN OPENSSH PRIVATE KEY-----\nnot a real one\n",
    "work/account.json": '{"private_key": "-----BEGIN PRIVATE KEY-----\\nnot a real one"}',
    "work/far": Key.generate().seed,
}
LINKS = {
    "work/link.txt": "../outside.txt",
    "work/up": "..",
    "work/notes.txt": ".env",
    "work/.settings": "scans/17.pdf",
    "work/latest.pdf": "scans/17.pdf",
    "work/loop": "loop",
    "alias": "work",
}


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    for name, target in LINKS.items():
        (tmp_path / name).symlink_to(target)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BIDPROOF_DIR", "alias/state")


def row(path):
    return json.dumps({"capability": "c", "files": {"a": str(path)}})


def attached(file, **options):
    with prepare({"file": file, **options}) as batch:
        return [
            ref.size
            for page in batch.entries()
            for task in map(batch.task, page)
            for ref in task.files.values()
        ]


def attach(path, *named, file="work/tasks.jsonl"):
    Path(file).write_text(f"\n{row(path)}")
    return attached(file, attach_from=named)


@pytest.mark.parametrize("file", ["work/tasks.jsonl", "alias/tasks.jsonl"])
def test_any_path_that_stays_in_the_folder_is_attached(tmp_path, file):
    for path in (
        "scans/17.pdf",
        "../work/scans/17.pdf",
        "latest.pdf",
        tmp_path / "work/latest.pdf",
    ):
        assert attach(path, file=file) == [4]


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("{root}/outside.txt", "outside"),
        ("../outside.txt", "outside"),
        ("scans/../../outside.txt", "outside"),
        ("../work-2/beside.txt", "outside"),
        ("link.txt", "outside"),
        ("up/outside.txt", "outside"),
        (".env", "hidden"),
        ("notes.txt", "hidden"),
        (".settings", "hidden"),
        ("scans/../.git/config", "hidden"),
        (".bidproof/postgres/password", "hidden"),
        ("state/postgres/password", "market's folder"),
        ("deployment/services/ledger/database.url", "market's folder"),
        ("ann.creds", "private key"),
        ("prod.env", "secrets"),
        ("id_test", "private key"),
        ("account.json", "private key"),
        ("far", "private key"),
    ],
)
def test_what_is_outside_or_secret_is_refused_unless_the_user_names_it(tmp_path, path, reason):
    path = path.format(root=tmp_path)
    with pytest.raises(Invalid, match=f"line 2: '{path}' .*{reason}.* --attach-from"):
        attach(path)
    assert attach(path, Path("work", path))


def test_naming_a_folder_opens_it_but_not_the_secrets_below_it():
    assert attach("../outside.txt", ".") == attach(".git/config", "work/.git") == [0]
    for path in (".env", "state/postgres/password", "id_test"):
        with pytest.raises(Invalid, match="--attach-from"):
            attach(path, ".", "work")
    with pytest.raises(Invalid, match="outside"):
        attach("../outside.txt", "work-2")


def test_a_file_of_tasks_in_a_markets_folder_cannot_attach_its_neighbours():
    with pytest.raises(Invalid, match="market's folder"):
        attach("password", file="work/state/postgres/tasks.jsonl")


@pytest.mark.parametrize(
    "path", ["loop/../link.txt", "absent/../link.txt", "a\0b", "\ud800", "scans"]
)
def test_a_path_that_leads_to_no_file_is_refused_by_its_line(path):
    with pytest.raises(Invalid, match="line 2: "):
        attach(path)


def test_every_format_is_confined():
    book = openpyxl.Workbook()
    book.active.append(["capability", "files.a"])
    book.active.append(["c", "../outside.txt"])
    book.save("work/a.xlsx")
    Path("work/a.csv").write_text("capability,files.a\nc,../outside.txt\n")
    Path("work/b.csv").write_text('capability,files\nc,"{""a"": ""../outside.txt""}"\n')
    Path("work/a.json").write_text(f"[\n{row('../outside.txt')}]")
    for name in ("a.xlsx", "a.csv", "b.csv", "a.json"):
        with pytest.raises(Invalid, match=r"line 2: .* outside"):
            attached(f"work/{name}")


@pytest.mark.parametrize("way", ["standard input", "pipe", "redirected file"])
def test_rows_with_no_folder_are_kept_to_the_current_one(tmp_path, monkeypatch, way):
    def attach_from_stream(path):
        (tmp_path / "rows").write_text(row(path))
        reading, writing = os.pipe()
        os.write(writing, row(path).encode())
        os.close(writing)
        with io.FileIO(reading) as pipe, (tmp_path / "rows").open() as file:
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(pipe))
            descriptor = reading if way == "pipe" else file.fileno()
            return attached("-" if way == "standard input" else f"/dev/fd/{descriptor}")

    monkeypatch.chdir("work")
    assert attach_from_stream("scans/17.pdf") == [4]
    for path in ("../outside.txt", ".env"):
        with pytest.raises(Invalid, match="--attach-from"):
            attach_from_stream(path)
    monkeypatch.chdir("/")
    with pytest.raises(Invalid, match="outside"):
        attach_from_stream(tmp_path / "outside.txt")


def test_a_folder_of_files_does_not_send_a_key_that_lies_among_them():
    Path("work/scans/key").write_text(FILES["work/id_test"])
    with pytest.raises(Invalid, match=r"'key' .* private key"):
        attached("work/scans", capability="c")
    assert len(attached("work/scans", capability="c", attach_from=["work/scans/key"])) == 2
