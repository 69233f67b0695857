import json

import pytest

from bidproof import Invalid
from bidproof_cli.batches.submit import prepare

ONLY_LABEL = '{"compare": {"only": ["/label"]}}'


@pytest.fixture
def tasks_of(tmp_path):
    def tasks_of(text, **options):
        path = tmp_path / "tasks"
        path.write_text(text)
        options = {"file": str(path), "capability": "c", "expected_column": "truth"} | options
        with prepare(options) as batch:
            return [task for page in batch.entries() for task in map(batch.task, page)]

    return tasks_of


def table(*cells):
    return "text\ttruth\n" + "".join(f"row\t{cell}\n" for cell in cells)


def test_neither_input_nor_id_shows_a_known_answer(tasks_of):
    plain = tasks_of("text\nrow\nrow\nrow\n", expected_column=None)
    known = tasks_of(table("a", " ", "b"))
    assert [task.expected for task in known] == ["a", None, "b"]
    assert [(t.id, t.input) for t in known] == [(t.id, t.input) for t in plain]


def test_a_whole_task_has_the_same_id_with_a_known_answer(tasks_of):
    task = {"capability": "c", "input": 1, "verify": {"confidence": 0.9}}
    whole = {"capability": None, "expected_column": None}
    [plain] = tasks_of(json.dumps(task), **whole)
    [known] = tasks_of(json.dumps(task | {"expected": 0}), **whole)
    assert (known.id, known.expected) == (plain.id, 0)
    assert tasks_of("capability,expected\nc,3\n", **whole)[0].expected == 3


@pytest.mark.parametrize(
    ("cell", "options", "expected"),
    [
        (" billing ", {}, "billing"),
        ("007", {}, "007"),
        ("0", {}, 0),
        ("FALSE", {}, False),
        ('{"a": 1}', {}, {"a": 1}),
        ("3", {"expected_as": "text"}, "3"),
        ("3", {"output_schema": '{"enum": ["3", "x"]}'}, "3"),
        ("billing", {"verify": ONLY_LABEL}, {"label": "billing"}),
        ('{"label": "x"}', {"verify": ONLY_LABEL}, {"label": "x"}),
        ("3", {"verify": '{"compare": {"only": ["/a~1b/c"]}}'}, {"a/b": {"c": 3}}),
    ],
)
def test_a_cell_is_read_as_it_looks_unless_told_otherwise(tasks_of, cell, options, expected):
    [task] = tasks_of(table(cell), **options)
    assert json.dumps(task.expected) == json.dumps(expected)


def test_json_rows_keep_their_types_and_may_lack_the_key(tasks_of):
    tasks = tasks_of('{"n": 1, "truth": "3"}\n{"n": 2}\n{"n": 3, "truth": null}\n')
    assert [task.expected for task in tasks] == ["3", None, None]
    assert [task.input for task in tasks] == [{"n": 1}, {"n": 2}, {"n": 3}]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (table("3", "billing"), {}, "line 3.*--expected-as text"),
        (table("{broken"), {}, "line 2.*not valid JSON"),
        (table("null"), {}, "cannot be null"),
        (table("a"), {"output_schema": '{"type": "object"}'}, "is text, but the output is an obj"),
        (table("a"), {"verify": '{"compare": {"ignore": ["/why"]}}'}, "name the one part"),
        (table("a"), {"verify": '{"method": "none"}'}, "needs the method recompute"),
        (table("a"), {"expected_column": "Truth"}, "this row has text, truth"),
        (table("a"), {"id_column": "truth"}, "agents see a task's id"),
        ('{"n": 1}', {}, "no row has it"),
        ('{"n": 1, "truth": 1}\n{"n": 1, "truth": 2}', {"id_column": "n"}, "other content"),
    ],
)
def test_a_doubtful_known_answer_is_refused(tasks_of, text, options, message):
    with pytest.raises(Invalid, match=message):
        tasks_of(text, **options)
