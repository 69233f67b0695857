import json

import pytest

from bidproof import Invalid
from bidproof.sheets import json_rows
from bidproof.sheets.formats import open_rows
from bidproof.sheets.rows import Hints

VALUES = [{"id": 2**64 + 1, "text": "Café\u2028]"}, 1.5e30, "text", None, [1, {"a": True}], 12345]


@pytest.fixture
def read(tmp_path):
    def read(name, content, **hints):
        (tmp_path / name).write_bytes(content.encode())
        with open_rows(str(tmp_path / name), Hints(**hints)) as contents:
            return list(contents.rows)

    return read


@pytest.mark.parametrize("chunk_chars", [1, 2, 3, 7, 65536])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", "\n".join(json.dumps(value, ensure_ascii=False) for value in VALUES)),
        ("a.jsonl", "\ufeff" + "\r\n \r\n".join(map(json.dumps, VALUES)) + "\r\n"),
        ("a.json", "\n".join(json.dumps(value, indent=2) for value in VALUES)),
        ("a.json", json.dumps(VALUES)),
        ("no-suffix", json.dumps(VALUES, indent=2)),
    ],
)
def test_values_are_exact_wherever_a_read_ends(read, monkeypatch, chunk_chars, name, content):
    monkeypatch.setattr(json_rows, "_CHUNK_CHARS", chunk_chars)
    assert [row.value for row in read(name, content)] == VALUES


def test_each_item_of_an_array_knows_its_line(read):
    assert [row.line for row in read("a.json", '[\n{"a":\n1},\n\n2, 3]')] == [2, 5, 5]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"a":1}\n\n{"a":\n', "line 3: not valid JSON.* end of the file"),
        ("a.jsonl", '{"a":1\n{"a":2}\n', "line 1: not valid JSON.* on line 2"),
        ("a.jsonl", '{"a":1},\n{"a":2}\n', "line 1: ',' follows the value"),
        ("a.jsonl", "1\n2030-01-31\n", "line 2: '-' follows the value"),
        ("a.jsonl", '1\n{"a":1,"a":2}', "line 2: the key 'a' appears twice"),
        pytest.param("a.jsonl", "[" * 100_000, "line 1: nested too deeply", id="deep"),
        pytest.param("a.jsonl", "9" * 5000, "line 1: .* 4300 digits", id="long"),
        ("a.json", "[1,\n2,\n]", "line 3: .* a comma follows the last item"),
        ("a.json", "[1,\n2", "line 2: .* expected ',' or ']'"),
        ("a.json", "[1]\n[2]", "line 2: .*--format jsonl"),
    ],
)
def test_a_bad_value_is_named_by_its_line(read, name, content, message):
    with pytest.raises(Invalid, match=message):
        read(name, content)


def test_one_array_in_a_file_of_lines_is_not_guessed_at(read):
    with pytest.raises(Invalid, match="--format json"):
        read("a.jsonl", "[1, 2]")
    assert read("a.jsonl", "[1, 2]", format="json") == [(1, 1), (1, 2)]
    assert read("a.jsonl", "[1, 2]", format="jsonl") == [(1, [1, 2])]
