"""Follows the guide of examples/classify_tickets, with a stand-in for its three models."""

import csv
import json
import re
import shlex
import shutil

from support.model_server import StandIn
from support.paths import ROOT

EXAMPLE = ROOT / "examples" / "classify_tickets"


def answer(request):
    """The models agree, but for one dissenter on one ticket and three opinions on another."""
    model, prompt = request.body["model"], request.said("user")
    label = "bug"
    if "Subject: Dark theme" in prompt:
        label = "account" if model.startswith("gemma") else "feature"
    if "Subject: Locked out" in prompt:
        label = {"l": "billing", "q": "bug", "g": "account"}[model[0]]
    return json.dumps({"explanation": f"So says {model}.", "label": label})


def test_the_guide_takes_a_semicolon_csv_through_three_models_within_a_budget(user):
    shutil.copytree(EXAMPLE, user.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    command = re.search(r"```sh\nbidproof (.*?)```", (EXAMPLE / "README.md").read_text(), re.DOTALL)
    arguments = shlex.split(command[1].replace("\\\n", ""))

    with StandIn(answer) as server:
        agents = (EXAMPLE / "agents.toml").read_text()
        user.write("agents.toml", agents.replace("http://127.0.0.1:11434/v1", server.url))
        user.bidproof(*arguments).exits(1)

    with (user.folder / "results.csv").open(encoding="utf-8-sig", newline="") as results:
        rows = {row["Ticket"]: row for row in csv.DictReader(results, delimiter=";")}
    assert list(rows) == [f"{n:04}" for n in range(1, 11)]
    assert sum(int(row["cost"] or 0) for row in rows.values()) in range(1, 61)
    assert rows.pop("0010")["status"] == "disputed"
    outvoted = rows.pop("0004")
    assert (outvoted["label"], outvoted["basis"]) == ("feature", "majority")
    assert {(row["label"], row["basis"]) for row in rows.values()} == {("bug", "consensus")}
    assert all(row["explanation"].startswith("So says") for row in rows.values())
