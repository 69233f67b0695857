import dataclasses
import enum
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pydantic import BaseModel

from bidproof import Invalid
from bidproof.protocol.json_values import canonical
from bidproof.sheets.formats import open_rows
from bidproof.sheets.frames import contents_of
from bidproof.sheets.rows import Hints

TYPED = {
    "text": ["007", None],
    "count": [2**60 + 1, None],
    "share": [0.5, float("nan")],
    "done": [True, None],
    "at": [datetime(2030, 1, 31, 9, 30), None],
    "utc": [datetime(2030, 1, 31, tzinfo=UTC), None],
    "day": [date(2030, 1, 31), None],
    "hour": [time(9, 30), None],
    "took": [timedelta(minutes=90), None],
    "price": [Decimal("1.50"), None],
    "raw": [b"abc", None],
    "tags": [["a", "b"], []],
    "more": [{"on": date(2030, 1, 31), "n": [1.5, None]}, None],
}
PLAIN = [
    {
        "text": "007",
        "count": 2**60 + 1,
        "share": 0.5,
        "done": True,
        "at": "2030-01-31T09:30:00",
        "utc": "2030-01-31T00:00:00+00:00",
        "day": "2030-01-31",
        "hour": "09:30:00",
        "took": "PT1H30M",
        "price": 1.5,
        "raw": "abc",
        "tags": ["a", "b"],
        "more": {"on": "2030-01-31", "n": [1.5, None]},
    },
    dict.fromkeys(TYPED) | {"tags": []},
]


def values(rows):
    found = [row.value for row in contents_of(rows).rows]
    canonical(found)  # raises for what is not JSON
    return found


@pytest.fixture
def from_parquet(tmp_path):
    def from_parquet(save):
        save(tmp_path / "rows.parquet")
        with open_rows(str(tmp_path / "rows.parquet"), Hints()) as contents:
            return [row.value for row in contents.rows]

    return from_parquet


def in_order(rows):
    return [list(row.items()) for row in rows]


def test_dicts_frames_and_their_parquet_files_give_the_same_plain_values(from_parquet):
    dicts = ({name: cells[row] for name, cells in TYPED.items()} for row in (0, 1))
    pandas = pd.DataFrame(TYPED | {"count": pd.array(TYPED["count"], "Int64")})
    polars = pl.DataFrame(TYPED)
    assert in_order(values(dicts)) == in_order(PLAIN)
    for frame, save in ((pandas, pandas.to_parquet), (polars, polars.write_parquet)):
        assert in_order(values(frame)) == in_order(from_parquet(save)) == in_order(PLAIN)
    pandas.to_parquet(file := pa.BufferOutputStream())
    for backend in ("numpy_nullable", "pyarrow"):
        read = pd.read_parquet(pa.BufferReader(file.getvalue()), dtype_backend=backend)
        assert values(read) == PLAIN


def test_times_are_kept_to_the_microsecond_at_any_depth(from_parquet):
    moment = pd.Timestamp("2030-01-31 09:30:00.123456789")
    frame = pd.DataFrame({"at": [moment], "all": [np.array([moment.to_datetime64()])]})
    expected = [{"at": "2030-01-31T09:30:00.123456", "all": ["2030-01-31T09:30:00.123456"]}]
    assert values(frame) == from_parquet(frame.to_parquet) == expected
    assert values(pl.from_pandas(frame)) == expected


class Colour(enum.Enum):
    RED = "red"


class Model(BaseModel):
    a: int


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        *((missing, None) for missing in (pd.NA, pd.NaT, np.nan, np.datetime64("NaT", "ns"))),
        (np.int8(3), 3),
        (np.float32(0.5), 0.5),
        (np.bool_(True), True),
        (np.str_("a"), "a"),
        (np.array([[1.5, np.nan]]), [[1.5, None]]),
        (np.datetime64("2030-01-31"), "2030-01-31"),
        (np.timedelta64(10**9, "ns"), "PT1S"),
        (Decimal("12.00"), 12),
        (Decimal("0.123456789012345678900"), "0.1234567890123456789"),
        (UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (Colour.RED, "red"),
        (Model(a=1), {"a": 1}),
        (dataclasses.make_dataclass("Row", ["a"])(1), {"a": 1}),
        ({1: (2, 3)}, {"1": [2, 3]}),
    ],
)
def test_a_value_becomes_plain_json(value, plain):
    [found] = values([value])
    assert (found, type(found)) == (plain, type(plain))


@pytest.mark.parametrize("ids", [pd.RangeIndex(7, 9), pd.Index(["b", "a"])])
def test_an_index_is_a_column_only_if_it_has_a_name(from_parquet, ids):
    frame = pd.DataFrame({"n": [1, 2], "x": [0.5, 1.5]}, index=ids)
    rows = [{"n": 1, "x": 0.5}, {"n": 2, "x": 1.5}]
    assert values(frame) == from_parquet(frame.to_parquet) == rows
    assert type(values(frame)[0]["n"]) is int
    frame = frame.rename_axis("id")
    rows = in_order({"id": id} | row for id, row in zip(ids, rows, strict=True))
    assert in_order(values(frame)) == in_order(from_parquet(frame.to_parquet)) == rows


def test_numbered_columns_and_a_series_get_names():
    assert values(pd.DataFrame([["a", "b"]])) == [{"0": "a", "1": "b"}]
    for library in (pd, pl):
        assert values(library.DataFrame({"text": ["a"]})["text"]) == [{"text": "a"}]
        assert values(library.Series(["a"])) == ["a"]


def test_rows_are_taken_only_as_they_are_needed():
    numbers = iter(range(5))
    assert next(contents_of(numbers).rows) == (1, 0)
    assert next(numbers) == 1


def looped():
    row = {}
    row["self"] = row
    return [row]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "2 columns are named 'a'"),
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), "2 columns are named '1'"),
        (pd.DataFrame({("a", "b"): [1]}), r"a column is named \('a', 'b'\)"),
        (pd.DataFrame({"x": [1, np.inf]}), "row 2, column 'x': holds inf"),
        (pd.DataFrame({"x": [pd.Period("2030-01")]}), "row 1, column 'x': holds a Period"),
        (pd.DataFrame(), "no columns"),
        (pl.LazyFrame({"a": [1]}), "collect"),
        ([{"a": {"b": b"\xff"}}], "row 1, column 'a': holds bytes that are not UTF-8"),
        ([{"a": {1, 2}}], "holds a set"),
        (looped(), "nested too deeply"),
        ({"text": ["a", "b"]}, "one dict"),
        (None, "one NoneType"),
    ],
)
def test_what_cannot_be_rows_of_json_is_refused_with_its_place(rows, message):
    with pytest.raises(Invalid, match=message):
        values(rows)


def test_a_parquet_map_is_an_object_and_every_row_group_is_read(from_parquet):
    table = pa.table({"m": pa.array([[("k", n)] for n in range(5)], pa.map_(pa.string(), "int8"))})
    rows = from_parquet(lambda path: pq.write_table(table, path, row_group_size=2))
    assert rows == [{"m": {"k": n}} for n in range(5)]


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda path: path.write_text("a,b\n1,2\n"), "not a readable Parquet file"),
        (lambda path: path.touch(), "not a readable Parquet file"),
        (pd.DataFrame({"x": [pd.Period("2030-01")]}).to_parquet, "'x' is a pandas.period"),
        (pd.DataFrame({"x": [b"\x89PNG"]}).to_parquet, "row 1, column 'x': holds bytes"),
        (lambda path: pq.write_table(pa.table([[1], [2]], ["a", "a"]), path), "named 'a'"),
        (
            lambda path: pq.write_table(pa.table({"x": pa.array([2**30], pa.date32())}), path),
            "the column 'x' cannot be read",
        ),
    ],
)
def test_a_parquet_file_that_cannot_be_json_is_refused(from_parquet, save, message):
    with pytest.raises(Invalid, match=message):
        from_parquet(save)
