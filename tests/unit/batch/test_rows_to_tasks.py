import json
import os
import tracemalloc

import pytest

from bidproof import Invalid, Task
from bidproof.batch.result_files import folder_name
from bidproof.protocol.files import check_name
from bidproof.protocol.limits import MAX_FILE_BYTES
from bidproof_cli.batches.submit import prepare


@pytest.fixture
def batch_of(tmp_path):
    def batch_of(rows, verify_defaults=None, **options):
        path = tmp_path / "tasks"
        path.write_text(rows if isinstance(rows, str) else json.dumps(rows, indent=0))
        return prepare({"file": str(path), **options}, verify_defaults)

    return batch_of


@pytest.fixture
def tasks_of(batch_of):
    def tasks_of(rows, **options):
        with batch_of(rows, **options) as batch:
            return [task for page in batch.entries() for task in map(batch.task, page)]

    return tasks_of


def ids(tasks):
    return [task.id for task in tasks]


def test_a_row_keeps_its_id_when_others_are_added_and_equal_rows_differ(tasks_of):
    before = ids(tasks_of(["a", "b", "a"], capability="c"))
    after = ids(tasks_of(["new", "a", "a", "b"], capability="c"))
    assert len(set(before)) == 3
    assert after[1:] == [before[0], before[2], before[1]]


def test_the_same_rows_are_the_same_tasks_in_any_format(tasks_of):
    assert tasks_of("a;b\n1;x\n", capability="c") == tasks_of('{"b":"x","a":"1"}', capability="c")


def test_a_row_is_named_by_its_capability_and_input_and_no_other_option(tasks_of):
    named = ids(tasks_of("a\n1\n", capability="c"))

    assert ids(tasks_of("a\n1\n", capability="d")) != named
    assert ids(tasks_of("a,b\n1,\n", capability="c", timeout=1.0, verify='{"wait": 1}')) == named


def test_an_id_column_names_the_tasks(tasks_of):
    rows = [{"key": 2**63 + 1}, {"key": "007"}]
    assert ids(tasks_of(rows, capability="c", id_column="key")) == [str(2**63 + 1), "007"]


def test_a_task_is_submitted_after_the_later_rows_that_it_needs(tasks_of):
    rows = "id,capability,needs\nc,x,b; a\nb,x,a\na,x,\n"
    assert ids(tasks_of(rows)) == ["a", "b", "c"]


def test_a_row_overrides_options_which_override_defaults(tasks_of):
    [task] = tasks_of(
        [{"capability": "c", "priority": 1, "verify": {"wait": 1}}],
        priority=2,
        timeout=2.0,
        verify='{"wait": 2, "min_verifiers": 1}',
        verify_defaults={"min_verifiers": 3, "on_dispute": "fail"},
    )
    assert (task.priority, task.timeout) == (1, 2)
    assert (task.verify.wait, task.verify.min_verifiers, task.verify.on_dispute) == (1, 1, "fail")


def test_the_columns_of_a_table_can_spell_a_whole_task(tasks_of):
    first, second = tasks_of(
        "ID,Capability,input.n,priority,verify.method,verify.compare.fold_text\n"
        "1,c,007,5,none,TRUE\n2,c,,,,\n"
    )
    assert (first.id, first.input, first.priority) == ("1", {"n": "007"}, 5)
    assert (first.verify.method, first.verify.compare.fold_text) == ("none", True)
    assert (second.input, second.stated_terms.keys()) == ({"n": ""}, {"capability", "submission"})


def test_demands_are_the_distinct_terms_that_agents_must_meet(batch_of):
    rows = [{"capability": "c", "priority": n} for n in (1, 2)] + [{"capability": "c", "pool": "p"}]
    with batch_of(rows) as batch:
        assert [(terms.pool, terms.priority) for terms in batch.demands] == [(None, 0), ("p", 0)]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("text\nhello\n", {}, "line 2: the column 'text' .* --capability"),
        ('{"text": 1}', {}, "line 1: .* --capability"),
        ('{"capability": "c", "prioirty": 1}', {}, "line 1: prioirty: unknown field"),
        ('{"capability": "c", "id": null}', {}, "line 1: id"),
        ("capability,priority\nc,high\n", {}, "line 2: priority"),
        ("capability,input,input.a\nc,x,y\n", {}, "line 2: .* another column"),
        ("id,capability,needs\na,c,b\nb,c,a\n", {}, "cycle"),
        ("id,capability\na,c\na,d\n", {}, "line 3: the id 'a' is also on line 2"),
        ('{"a": 1}\n{"a": NaN}', {"capability": "c"}, "line 2: input holds nan"),
        ("a,b\nx,y\n", {"capability": "c", "id_column": "k"}, "this row has a, b"),
        ("a,b\nx,y\n,z\n", {"capability": "c", "id_column": "a"}, "line 3: 'a' is ''"),
        ("a,b\n", {"capability": "c"}, "no rows"),
        ("[1]", {"capability": "c", "verify": "none"}, "--verify: not valid JSON"),
        ("[1]", {"capability": "c", "verify": '{"metod": 1}'}, "--verify: metod: unknown"),
        ("[1]", {"capability": "c", "max_price": -1}, "--max-price: "),
        ("[1]", {"capability": "c", "budget": "-1"}, "--budget is '-1'"),
        ("[1]", {"capability": "c", "max_runs": "1.5"}, "--max-runs is '1.5'"),
        ("[1]", {"capability": "c", "output_schema": "absent"}, "--output-schema: cannot read"),
        ("[1]", {"capability": "c", "output_schema": '{"type": 1}'}, "--output-schema: not a"),
        ('{"capability": "c", "submission": "s"}', {"budget": "1"}, "line 1: .* would not cover"),
        ('{"capability": "c", "files": {"a": "absent"}}', {}, "line 1: there is no file"),
        ('{"capability": "c", "files": {"../a": "tasks"}}', {}, "line 1: .* plain file name"),
        ([{"k": "x" * 201}], {"capability": "c", "id_column": "k"}, "line 2: id"),
        ("[1]", {"capability": "c", "encoding": "klingon"}, "--encoding klingon"),
    ],
)
def test_bad_input_is_refused_before_a_server_is_needed(batch_of, rows, options, message):
    with pytest.raises(Invalid, match=message):
        batch_of(rows, **options)


@pytest.mark.parametrize("shape", ["text\n{}", "[{}0]"])
def test_memory_does_not_grow_with_the_file(tmp_path, shape):
    row = f'"{"x" * 20_000}",\n'
    (tmp_path / "large").write_text(shape.format(row * 1000))
    tracemalloc.start()
    try:
        with prepare({"file": str(tmp_path / "large"), "capability": "c"}) as batch:
            assert sum(map(len, batch.entries())) >= 1000
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < len(row) * 1000 / 2


def test_a_row_without_terms_of_its_own_has_the_fingerprint_of_its_task(batch_of):
    terms = {"verify": '{"wait": 1.0}', "output_schema": '{"type": "string"}', "submission": "s"}
    with batch_of([{"b": 1.0, "a": "é"}], capability="c", **terms) as batch:
        [[entry]] = batch.entries()
        task = batch.task(entry)
    assert entry.fingerprint == task.fingerprint
    assert task.output_schema == {"type": "string"}


def test_rows_without_terms_of_their_own_are_written_as_the_same_tasks(batch_of):
    rows = [{"z": 1.0, "a": 'é\0"😀', "n": [10**30, 1e22, -0.0]}, None, "", {"id": "x"}, []]
    terms = {"verify": '{"wait": 1.0}', "output_schema": '{"title": "}"}', "parent": "p"}
    with batch_of(rows, capability="c", deadline="2030-01-31T17:00:00Z", **terms) as batch:
        [page] = batch.entries()
        batch.spool.match_new((entry.name, '{"reuse": {"lineup": "l"}}') for entry in page)
        [page] = batch.entries()
        written = list(map(Task.from_json, batch.written(page)))
        assert [task.to_json() for task in written] == [batch.task(e).to_json() for e in page]
    assert repr([task.input for task in written]) == repr(rows)


def test_a_row_with_a_known_answer_is_not_written_with_the_terms_of_the_others(batch_of):
    with batch_of("a,b\n1,\n2,x\n", capability="c", expected_column="b") as batch:
        [page] = batch.entries()
        assert batch.written(page) is None


def test_a_trial_and_an_edited_file_share_the_submission_and_other_terms_do_not(tasks_of):
    [trial] = tasks_of(["a", "b"], capability="c", limit=1, budget="5")
    edited = tasks_of(["a", "changed", "added"], capability="c", budget="50")
    assert edited[0] == trial
    assert {task.submission for task in edited} == {trial.submission}
    assert tasks_of(["a"], capability="d")[0].submission != trial.submission


def test_a_trial_takes_along_the_later_rows_that_it_needs(tasks_of):
    rows = "id,capability,needs\nc,x,b\nother,x,a\nb,x,a\na,x,\nlast,x,\n"
    assert ids(tasks_of(rows, limit=1)) == ["a", "b", "c"]


def test_a_whole_task_names_files_by_paths_beside_its_own_file(tasks_of, tmp_path):
    (tmp_path / "scan").write_text("four")
    [task] = tasks_of("capability,files.report.pdf,files.other\nc,scan,\n")
    assert {name: file.size for name, file in task.files.items()} == {"report.pdf": 4}


@pytest.fixture
def folder(tmp_path):
    for name in ("b.txt", "a/b.txt", ".env", ".git/config"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_text("same")
    return tmp_path / "in"


def tasks_in(folder, **options):
    with prepare({"file": str(folder), "capability": "c", **options}) as batch:
        return [task for page in batch.entries() for task in map(batch.task, page)]


def test_a_folder_gives_a_task_for_each_plain_file_and_says_what_it_skips(folder, capsys):
    (folder / "loop").symlink_to(folder)
    (folder / "empty").mkdir()
    os.mkfifo(folder / "pipe")
    before = tasks_in(folder)
    assert [(task.input["name"], *task.files) for task in before] == [
        ("a/b.txt", "b.txt"),
        ("b.txt", "b.txt"),
    ]
    notes = capsys.readouterr().err
    assert all(kind in notes for kind in ("2 hidden items", "1 link", "1 special file"))

    (folder / "b.txt").write_text("edited")
    assert [a.id == b.id for a, b in zip(before, tasks_in(folder), strict=True)] == [True, False]


def test_a_folder_that_cannot_be_done_is_refused_with_the_reason(folder):
    with pytest.raises(Invalid, match="--capability"):
        tasks_in(folder, capability=None)
    with pytest.raises(Invalid, match="take the results for tasks"):
        tasks_in(folder, out_files=str(folder / "results"))
    (folder / "empty").mkdir()
    with pytest.raises(Invalid, match="holds no files"):
        tasks_in(folder / "empty")
    os.truncate(folder / "b.txt", MAX_FILE_BYTES + 1)
    with pytest.raises(Invalid, match=r"b\.txt .* 256 MiB"):
        tasks_in(folder)


def test_any_id_names_one_folder_of_its_own():
    hostile = ["..", ".", "../x", "a/b", "a_b", "a\\b", "/etc", "-rf", "\n", "語" * 200, "語" * 199]
    names = {folder_name(id) for id in hostile}
    assert len(names) == len(hostile)
    assert all(check_name(name) and name[0] not in ".-" for name in names)
    assert folder_name("t-17") == "t-17"
