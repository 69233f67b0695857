import pytest

from bidproof import Invalid
from bidproof.sheets.formats import open_rows
from bidproof.sheets.rows import Hints

TICKETS = [{"id": "007", "text": "Café, s'il vous plaît"}, {"id": "9007199254740993", "text": "b"}]
CLEAN = 'id,text\n007,"Café, s\'il vous plaît"\n9007199254740993,b\n'
SEMICOLONS = "id;text\n007;Café, s'il vous plaît\n9007199254740993;b\n"
UNQUOTED = 'id\ttext\n1\t"Never again\n2\tlate\n3\tit is 27"\n4\tfine\n'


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
        SEMICOLONS.replace(";", "|"),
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
        "Tickets\nMarch\n" + SEMICOLONS,
        "Tickets\nExported:,2030-01-31\n\n" + CLEAN,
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


@pytest.mark.parametrize(
    ("content", "cells"),
    [
        (",text\na,first\nb,second\nc,third\n", [["a", "first"], ["b", "second"], ["c", "third"]]),
        (",text\n\na,first\nb,second\n", [["a", "first"], ["b", "second"]]),
        ("text\npaper; toner\npens; ink\n", [["paper; toner"], ["pens; ink"]]),
        ("land,2030\nPeru,1\n", [["Peru", "1"]]),
        ("a,n\nx,1\n\ny,none\nz,3\nw,4\n", [["x", "1"], ["y", "none"], ["z", "3"], ["w", "4"]]),
        ('n,code\n1,"a;\nb;\nc;\nd;"\n', [["1", "a;\nb;\nc;\nd;"]]),
        ('a, b\n"x, y", "z, w"\n', [["x, y", "z, w"]]),
        ('a\tb\n1\t"two\nlines"\n2\t"say ""hi"""\n', [["1", "two\nlines"], ["2", 'say "hi"']]),
        ('"a"\t"b"\n"1"\t"x"\n', [["1", "x"]]),
    ],
)
def test_an_ordinary_file_loses_no_row_to_a_guess(read, content, cells):
    rows, notes = read(content)
    assert ([list(row.values()) for row in rows], notes) == (cells, [])


@pytest.mark.parametrize("text", ['"Never" again', '"Never again'])
def test_tabs_without_quoting_are_read_as_typed_if_there_is_no_other_way(read, text):
    rows, [note] = read(f'id\ttext\n1\t{text}\n2\t"late"\n')
    assert [row["text"] for row in rows] == [text, '"late"']
    assert "kept quotes as text" in note


@pytest.mark.parametrize(
    ("name", "content", "separator", "columns"),
    [
        ("a.csv", "z;a\n1;2\n", ";", ["z", "a"]),
        ("a.csv", ",a\nx,y\n", ",", ["column_1", "a"]),
        ("a.tsv", "text\nRed, green\n", "\t", ["text"]),
        ("a.tsv", "z, y\ta\n1,5\t2\n", "\t", ["z, y", "a"]),
    ],
)
def test_a_table_tells_its_separator_and_its_columns(tmp_path, name, content, separator, columns):
    (tmp_path / name).write_text(content)
    with open_rows(str(tmp_path / name), Hints()) as contents:
        assert (contents.separator, contents.columns) == (separator, columns)


def test_a_tab_that_only_keeps_lines_whole_is_not_passed_on_to_the_results(tmp_path):
    (tmp_path / "a.csv").write_text("text\nRed,green\n")
    with open_rows(str(tmp_path / "a.csv"), Hints(separator="\t")) as contents:
        assert (list(contents.rows), contents.separator) == ([(2, {"text": "Red,green"})], ",")


def test_an_unknown_way_of_quoting_is_refused(read):
    with pytest.raises(Invalid, match="--quotes is csv or text"):
        read(CLEAN, quotes="none")


def test_a_cell_may_be_larger_than_the_csv_module_allows(read):
    assert read(f"id,text\n1,{'x' * 200_000}\n")[0] == [{"id": "1", "text": "x" * 200_000}]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("item,cost\na,1\nb,2\nTotal,3\n", "line 4 looks like a row of totals"),
        ("item,cost\n,EUR\na,1\nb,2\n", "line 2 looks like a row of units"),
        ("item,cost\na,1\nitem,cost\nb,2\n", "line 3 repeats the header"),
        ("Tickets,March\nid,text\n1,a\n2,b\n", "pass --header-line 2"),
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
        ("```csv\ntext\nhello\n```\n", "line 1: this is a Markdown fence"),
        ("1,first\n2,second\n", "line 1: this looks like data"),
        ("text,\nfirst,note a\nsecond,note b\nthird,note c\n", "line 2: column 2 .* no name"),
        ("text,\n,\nfirst,note a\nsecond,note b\n", "line 3: column 2 .* no name"),
        ("year,\nunknown,note a\n2030,b\n2031,c\n", "line 2: column 2 .* no name"),
        ("text\nHello\nRed,green\nGood,bad\nOne,two\nUp,down\n", "line 3: 'Red,green' .* comma"),
        ("text\nHello\n\nRed,green\nGood,bad\nOne,two\n", "line 4: 'Red,green' .* comma"),
        ("text\n\na,b,c\n\nd,e,f\n\ng,h,i\n", "line 3: .* comma"),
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
        (
            "Name, first;Price, net\nDoe, A;1,50\n",
            {"separator": ";"},
            {"Name, first": "Doe, A", "Price, net": "1,50"},
        ),
        ("tags\na;b\nc;d\n", {"separator": "\t"}, {"tags": "a;b"}),
        (
            "Staff\nname;town\nAnn;Rome\nJo;Oslo\n",
            {"header_line": 2},
            {"name": "Ann", "town": "Rome"},
        ),
        ("Staff\nid; town\n1; Rome\n2; Oslo\n", {"header_line": 2}, {"id": "1", "town": "Rome"}),
        ("Tickets,March\n\n" + CLEAN, {"header_line": 3}, TICKETS[0]),
        (",Tickets\n,\n" + CLEAN, {"header_line": 3}, TICKETS[0]),
        ("a,b\nc,d\n\nx,y,z\n1,2,3\n4,5,6\n", {"header_line": 4}, {"x": "1", "y": "2", "z": "3"}),
        ("By: Ann\nOn: Monday\n\ntext\nhello\n", {"header_line": 4}, {"text": "hello"}),
        (UNQUOTED, {"quotes": "text"}, {"id": "1", "text": '"Never again'}),
        (UNQUOTED, {"quotes": "csv"}, {"id": "1", "text": "Never again\n2\tlate\n3\tit is 27"}),
        ('a,b\n"x" y,z\n', {"quotes": "text"}, {"a": '"x" y', "b": "z"}),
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
