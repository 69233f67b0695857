"""Follows the guide of examples/classify_tickets, with a stand-in for its three models."""

import csv
import json
import re
import shlex
import shutil

import nbformat
from nbclient import NotebookClient
from support.model_server import StandIn
from support.paths import ROOT

EXAMPLE = ROOT / "examples" / "classify_tickets"
CHECKS = """
import json

labels = [row.output and row.output.label for row in results]
print(json.dumps([labels, results.to_pandas().loc[3, ["Ticket", "basis"]].tolist()]))
"""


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


def test_the_notebook_labels_the_tickets_and_calls_no_model_when_its_cell_is_run_again(user):
    shutil.copytree(EXAMPLE, user.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    notebook = nbformat.read(EXAMPLE / "tickets.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    places = {cell.id: place for place, cell in enumerate(notebook.cells)}
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS))
    client = NotebookClient(notebook, resources={"metadata": {"path": user.folder}})

    def shown(place):
        outputs = client.execute_cell(notebook.cells[place], place).outputs
        return "".join(each.get("text") or each.data["text/plain"] for each in outputs)

    with StandIn(answer) as server, client.setup_kernel(env=user.environment):
        agents = (EXAMPLE / "agents.toml").read_text()
        user.write("agents.toml", agents.replace("http://127.0.0.1:11434/v1", server.url))
        first = {id: shown(place) for id, place in places.items() if "about" not in id and place}
        assert len(server.requests) == 30
        again = shown(places["run"])
        assert len(server.requests) == 30
        checks = json.loads(shown(len(places)))

    assert first["run"].startswith("10 tasks in rows-")
    assert first["run"].endswith("<Results of 10 rows: 9 accepted, 1 disputed>")
    assert first["summary"].startswith("9 of 10 tasks accepted, 1 disputed")
    assert "'gemma': 'account'" in first["disputes"]
    assert "0 new, 9 results reused" in again
    assert checks == [["bug"] * 3 + ["feature"] + ["bug"] * 5 + [None], ["0004", "majority"]]
    assert all(r.body["response_format"]["json_schema"]["strict"] for r in server.requests)
