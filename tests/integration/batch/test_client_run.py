"""`Client.run`, and the results that it shares with `bidproof_local.run`."""

import csv

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pydantic import BaseModel, field_validator

from bidproof import Agent, Failure

UNCHECKED = {"verify": {"method": "none"}, "max_rounds": 1}


class Size(BaseModel):
    size: int
    tags: list[str] = []


@pytest.fixture
async def client(market, batches):
    agent = Agent()

    @agent.handler("measure")
    def measure(job):
        if job.input["text"] is None:
            raise Failure("no text", "policy_rejection")
        return Size(size=len(job.input["text"]))

    await market.add_agent(agent)
    return market.client


async def test_a_pandas_frame_comes_back_whole_with_the_columns_of_the_csv(client, tmp_path):
    frame = pd.DataFrame(
        {
            "text": pd.array(["ab", None, "ab"], dtype="string"),
            "status": pd.Categorical(["new", "old", "new"]),
            "at": pd.to_datetime(["2030-01-31", None, "2030-01-31"]),
            "n": np.array([1, 2, 1], dtype="int8"),
        },
        index=[7, 7, 3],
    )
    given = frame.copy()

    results = await client.run(frame, "measure", output=Size, out=tmp_path / "out.csv", **UNCHECKED)
    frame["n"] = 0

    assert [row.output for row in results] == [Size(size=2), None, Size(size=2)]
    assert results[1].error.message.endswith("no text")
    assert repr(results) == "<Results of 3 rows: 2 accepted, 1 failed>"
    table = results.to_pandas()
    pd.testing.assert_frame_equal(table.iloc[:, :4], given)
    assert table["size"].tolist() == [2, pd.NA, 2]
    assert table["task.status"].tolist() == ["accepted", "failed", "accepted"]
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert list(table.columns) == next(csv.reader(file)) == results.to_polars().columns
    summary = results.summary
    assert (summary.total, summary.accepted, summary.failed, summary.bill.spent) == (3, 2, 1, 2)
    assert "2 of 3 tasks accepted" in str(summary)
    assert "at row 2, task" in repr(summary)


async def test_a_trial_of_a_polars_frame_is_resumed_by_dicts_and_by_a_file(
    client, tmp_path, capsys
):
    frame = pl.DataFrame({"text": ["a", "bb", "ccc"]}, schema={"text": pl.Categorical})
    (file := tmp_path / "rows.csv").write_text("text\na\nbb\nccc\n")

    trial = await client.run(frame, "measure", limit=2, **UNCHECKED)
    whole = await client.run(iter(frame.to_dicts()), "measure", **UNCHECKED)
    assert "1 new, 2 results reused" in capsys.readouterr().err
    again = await client.run(file, "measure", progress=False, **UNCHECKED)

    assert not capsys.readouterr().err
    assert trial.to_polars().select("text").equals(frame.head(2))
    assert trial.to_polars()["size"].to_list() == [1, 2]
    assert "without limit=" in str(trial.summary)
    assert [row.task for row in again] == [row.task for row in whole]
    assert again.to_pandas()[["text", "size"]].values.tolist() == [["a", 1], ["bb", 2], ["ccc", 3]]


async def test_an_output_that_the_class_refuses_costs_no_other_row(client):
    class Small(Size):
        @field_validator("size")
        @classmethod
        def _is_small(cls, size):
            assert size < 3, "too long"
            return size

    rows = [{"text": "a"}, {"text": "long"}]

    results = await client.run(rows, "measure", output=Small, **UNCHECKED)

    assert [(row.status, row.output) for row in results] == [
        ("accepted", Small(size=1)),
        ("invalid", None),
    ]
    assert results[1].raw_output["size"] == 4
    assert "too long" in str(results.summary)
    assert not results.summary.is_complete


async def test_rows_that_a_limit_stops_are_returned_with_every_column(client):
    results = await client.run([{"text": "a"}], "measure", output=Size, budget=0, **UNCHECKED)

    assert "make the same call with a higher budget=" in str(results.summary)
    assert results.to_polars().select("size", "tags").rows() == [(None, None)]
