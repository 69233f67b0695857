"""Follows the guide of examples/extract_invoices, with one invoice of each kind."""

import csv
import json
import re
import runpy
import shlex
import shutil
import sys
import threading
from importlib import import_module

import pytest
from support.paths import ROOT

EXAMPLE = ROOT / "examples" / "extract_invoices"
GUIDE = (EXAMPLE / "README.md").read_text()
RUN = shlex.split(re.search(r"(?s)```sh\nbidproof (.*?)```", GUIDE)[1].replace("\\\n", ""))
KEPT = {"04.pdf": 4, "05.png": 5, "07.jpg": 7}


@pytest.fixture
def make_up(user, monkeypatch):
    """Serves the stand-ins, and fills the user's folder."""
    monkeypatch.syspath_prepend(EXAMPLE)
    make_up = import_module("make_up")
    stand_ins = runpy.run_path(str(EXAMPLE / "stand_ins.py"))
    make_up.write(user.folder / "invoices")
    for path in (user.folder / "invoices").iterdir():
        if path.name not in KEPT:
            path.unlink()
    shutil.copy(EXAMPLE / "invoice.schema.json", user.folder)
    with stand_ins["Server"](("127.0.0.1", 0), stand_ins["Chat"]) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        agents = (EXAMPLE / "agents.toml").read_text()
        moved = agents.replace(f":{stand_ins['PORT']}/", f":{server.server_port}/")
        (user.folder / "agents.toml").write_text(moved)
        yield make_up
        server.shutdown()
    del sys.modules["make_up"]


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_every_record_is_right_and_only_the_blotted_field_is_left_for_a_person(user, make_up):
    user.bidproof(*RUN).exits(1)

    rows = read(user.folder / "results.csv")
    assert [(row["name"], row["status"], row["contested"]) for row in rows] == [
        ("04.pdf", "accepted", ""),
        ("05.png", "accepted", ""),
        ("07.jpg", "disputed", "/order"),
    ]
    for row in rows:
        right = make_up.record(KEPT[row["name"]]) | ({"order": ""} if row["contested"] else {})
        lines = json.loads(row["lines"])
        assert lines in (right["lines"], right["lines"][::-1])
        record = {field: row[field] for field in right}
        assert record | {"total": float(row["total"]), "lines": right["lines"]} == right
    assert len(read(user.folder / "review.csv")) == 1
    assert f"`{make_up.record(make_up.BLOTTED)['order']}`" in GUIDE
