import pytest

from bidproof import Invalid
from bidproof.sheets.formats import open_rows
from bidproof.sheets.rows import Hints

TICKETS = [{"id": "007", "text": "Café, s'il vous plaît"}, {"id": "9007199254740993", "text": "b"}]
CLEAN = 'id,text\n007,"Café, s\'il vous plaît"\n9007199254740993,b\n'
SEMICOLONS = "id;text\n007;Café, s'il vous plaît\n9007199254740993;b\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **hints):
        path = tmp_path / "tickets.CSV"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with open_rows(str(path), Hints(**hints)) as contents:
            return [row.value for row in contents.rows], contents.notes

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.rstrip(),
        "\n" + CLEAN.replace("\n", "\n,\n  \n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("id,text", "id , text ").replace("7,", "7, ").replace("3,", "3, "),
        "sep=|\n" + SEMICOLONS.replace(";", "|"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    assert read(content) == (TICKETS, [])


@pytest.mark.parametrize(
    "content",
    [
        "Tickets\n" + CLEAN,
        "Tickets\n\n" + CLEAN,
        "Tickets,\n,\n" + CLEAN,
        "Tickets, March\n\n" + SEMICOLONS,
        "Exported:,2030-01-31\nBy:,Ann\n\n" + CLEAN,
    ],
)
def test_a_title_above_the_header_is_skipped_and_the_user_is_told(read, content):
    rows, [note] = read(content)
    assert rows == TICKETS
    assert "as the header, and skipped" in note


def test_cells_stay_exactly_as_typed(read):
    rows, _ = read('a;b;c;d\n 1,50 ;"two\r\n""lines""";=1+1;\n')
    assert rows == [{"a": " 1,50 ", "b": 'two\r\n"lines"', "c": "=1+1", "d": ""}]


def test_semicolons_in_the_prose_of_a_lone_column_do_not_split_it(read):
    rows, _ = read("text\nfirst\nsecond; or so\n")
    assert rows == [{"text": "first"}, {"text": "second; or so"}]


def test_an_unnamed_index_column_is_kept(read):
    assert read(",a,b\n0,x,y\n")[0] == [{"column_1": "0", "a": "x", "b": "y"}]


def test_a_cell_may_be_larger_than_the_csv_module_allows(read):
    assert read(f"id,text\n1,{'x' * 200_000}\n")[0] == [{"id": "1", "text": "x" * 200_000}]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("item,cost\na,1\nb,2\nTotal,3\n", "line 4 looks like a row of totals"),
        ("item,cost\n,EUR\na,1\nb,2\n", "line 2 looks like a row of units"),
    ],
)
def test_a_row_that_may_not_be_data_is_kept_and_pointed_out(read, content, note):
    rows, [told] = read(content)
    assert len(rows) == 3
    assert note in told


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('a,b\n1,"two\nlines"\n3,4,5\n6,7\n', "line 4: .* has 3 cells"),
        ("a,b\n1,2\n3\n4,5\n", "line 3: .* has 1 cell"),
        ("a,b\n1,2\n\nx,y,z\n", "line 4: .* has 3 cells"),
        ('a,b\n1,2\n3,"never closed\n5,6\n', "line 3: a quote is not closed"),
        ("a,a\n1,2\n", "line 1: 2 columns are named 'a'"),
        ("a,,c\n1,2,3\n", "line 2: column 2 holds '2', but has no name"),
        ("1,2\n3,4\n", "line 1: this looks like data"),
        ("", "no rows"),
    ],
)
def test_a_bad_row_is_named_by_its_line(read, content, message):
    with pytest.raises(Invalid, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "hint", "first_row"),
    [
        ("name\nSmith, Jo\nDoe, Al\n", {"separator": ";"}, {"name": "Smith, Jo"}),
        ("a,b;c\n1,2;3\n", {"separator": ";"}, {"a,b": "1,2", "c": "3"}),
        ("Notes\n\ntext\nhello\n", {"header_line": 3}, {"text": "hello"}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}, TICKETS[0]),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}, TICKETS[0]),
        (b"a\0,\0b\0\n\x001\0,\x002\0", {"encoding": "utf-16-le"}, {"a": "1", "b": "2"}),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, content, hint, first_row):
    [option] = hint
    with pytest.raises(Invalid, match=f"--{option.replace('_', '-')}"):
        read(content)
    assert read(content, **hint)[0][0] == first_row
