"""A file of results passes as it was written, and fails once it says something else."""

import csv

import pytest

from bidproof import Invalid
from bidproof.certificates.check import differences
from bidproof.protocol.views import TaskView
from bidproof.sheets.results import open_results, outcome_of

VIEW = TaskView(id="t", requester="r", capability="c", status="accepted", round=1, revision=0)
TASK = {"id": "t", "status": "accepted"} | outcome_of(VIEW)
LABELS = [({"n": "1"}, {"label": "bug", "why": "a"}), ({"n": "2"}, {"label": "idea", "why": "b"})]
SHAPES = {
    "labels": LABELS,
    "the task's names": [(dict.fromkeys(TASK, "in"), dict.fromkeys(TASK, "out"))],
    "the task's names in the output": [({"n": "1"}, dict.fromkeys(TASK, "out"))],
    "an input called label": [({"label": "old"}, {"label": "new"})],
    "an empty input called label": [({"n": "1", "label": ""}, {"label": "new"})],
    "an input called output.label": [({"output.label": "old"}, {"label": "new"})],
    "outputs with a prefix of their own": [({"n": "1"}, {"a": "x", "output.a": "y"})],
    "formulas": [({"=a": "=1+1", "b": "'=2"}, {"=a": "@x", "-c": "-3"})],
    "spaces around names": [({" a": "1"}, {"b ": "2"})],
    "separators": [({"a,b": "x;y", "c": 'say "hi"\tand\r\ngo'}, {"d;e": '"q'})],
    "a tab and a line break": [({"a": '"x'}, "1\t2\n3")],
    "numbers": [({"n": n}, {"x": n}) for n in (1, 2.5, 1e-7, 1e22, -3, 10**20, 0)],
    "floats": [({"n": n}, [n, 1]) for n in (1.0, 1e-7, 1e16, 1e22, 3)],
    "text like numbers": [({"n": n}, n) for n in ("1", "1.0", "007", "[1, 2]")],
    "plain values": [("a", "yes"), ("b", ""), (3, True), ([1], [1, "a"]), ("e", {"k": {"z": 1}})],
    "null among objects": [({"n": "1"}, {"label": "bug"}), ({"n": "2"}, None)],
    "many keys": [({"n": str(n)}, {"all": n, f"k{n}": 1}) for n in range(210)],
}


def certified(pairs, known=()):
    return [
        {"input": input, "output": output, "is_known": n in known}
        for n, (input, output) in enumerate(pairs)
    ]


def written(path, pairs, separator=","):
    with open_results(str(path), separator) as write:
        for input, output in pairs:
            write(TASK | {"input": input, "output": output})
    return path


def table(path, *rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("form", [",.csv", ";.csv", ":.csv", ",.tsv", ",.jsonl", ",.parquet"])
def test_a_file_passes_as_written_and_fails_with_another_input_or_output(tmp_path, shape, form):
    (input, output), *rest = pairs = SHAPES[shape]
    path, separator = tmp_path / f"out{form[1:]}", form[0]

    def other(value):
        return value | {next(iter(value)): "other"} if isinstance(value, dict) else "other"

    assert differences(certified(pairs), written(path, pairs, separator)) == []
    for changed in ((other(input), output), (input, other(output))):
        assert differences(certified(pairs), written(path, [changed, *rest], separator))


def test_outputs_that_are_all_null_need_no_column(tmp_path):
    pairs = [({"n": "1"}, None)]

    assert differences(certified(pairs), written(tmp_path / "out.csv", pairs)) == []


@pytest.mark.parametrize(("text", "edited"), [("1", "1.0"), ("[1,2]", "[1, 2]"), ("1.0", "1")])
def test_text_must_be_spelled_as_certified(tmp_path, text, edited):
    path = written(tmp_path / "out.csv", [({"n": "a"}, edited)])

    assert differences(certified([({"n": "a"}, text)]), path)


def test_a_changed_label_cannot_hide_behind_a_copy_of_its_column(tmp_path):
    header = ["n", "label", "why", "output.label"]
    path = table(tmp_path / "out.csv", header, [1, "bug", "a", "bug"], [2, "bug", "b", "idea"])

    assert differences(certified(LABELS), path) == [
        "the column 'label' is not certified, and contradicts 'output.label' at line 3"
    ]


def test_a_changed_label_cannot_hide_behind_a_column_of_whole_outputs(tmp_path):
    rows = [[1, "x", '{"label": "bug", "why": "a"}'], [2, "x", '{"label": "idea", "why": "b"}']]
    path = table(tmp_path / "out.csv", ["n", "label", "output"], *rows)

    assert differences(certified(LABELS), path) == ["the results have no column 'why'"]


def test_a_column_of_known_answers_may_have_the_outputs_name(tmp_path):
    header = ["n", "label", "why", "output.label"]
    path = table(tmp_path / "out.csv", header, [1, "a bug", "a", "bug"], [2, "", "b", "idea"])

    assert differences(certified(LABELS, known=[0]), path) == []


def test_a_column_may_not_appear_twice(tmp_path):
    path = table(tmp_path / "out.csv", ["n", "output", "output"], [1, "no", "yes"])

    assert differences(certified([({"n": "1"}, "yes")]), path) == [
        "two columns of the results have the same name"
    ]


@pytest.mark.parametrize("content", [b"", b"n,output\n1\n", b"n,output\n\xff,1\n", b'n,output\n"1'])
def test_a_damaged_table_is_refused_by_name(tmp_path, content):
    (path := tmp_path / "out.csv").write_bytes(content)

    with pytest.raises(Invalid, match=r"out\.csv: "):
        differences(certified([({"n": "1"}, "yes")]), path)


def test_a_changed_cell_is_named_with_both_values(tmp_path):
    path = table(tmp_path / "out.csv", ["n", "label", "why"], [1, "bug", "a"], [2, "Idea", "b"])

    (failure,) = differences(certified(LABELS), path)

    assert failure.endswith("line 3, where 'label' is 'Idea' and not 'idea'")
