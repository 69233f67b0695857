"""A table's columns are checked against the agents' needs, and kept for its results."""

import pytest
from support.shortcuts import agent_of

from bidproof import Agent
from bidproof.batch.ledger_results import write_results
from bidproof.errors import Invalid

UNCHECKED = {"method": "none"}


@pytest.mark.parametrize("format", ["csv", "parquet"])
async def test_a_missing_column_is_refused_before_any_call(batches, market, tmp_path, format):
    agent = Agent()
    agent.handler("work", input_fields=["Text"])(lambda job: job.input["Text"])
    await market.add_agent(agent)
    batches.file = tmp_path / f"rows.{format}"
    frame = pytest.importorskip("polars").DataFrame({"text": ["a"], "n": ["1"]})
    getattr(frame, f"write_{format}")(batches.file)

    with pytest.raises(Invalid, match="'text' differs from 'Text' only in case"):
        await batches.run(verify=UNCHECKED)

    assert (await market.client.progress()).counts == {}


async def test_what_a_reviewer_needs_matters_only_under_review(batches, market, tmp_path):
    reviewer = Agent()
    reviewer.reviewer("work", input_fields=["rubric"])(lambda job, result: True)
    await market.add_agent(reviewer)
    await market.add_agent(agent_of(lambda job: "done"))
    batches.file = tmp_path / "rows.csv"
    batches.file.write_text("text,n\na,1\n")

    assert (await batches.run(verify=UNCHECKED)).column("output") == ["done"]
    with pytest.raises(Invalid, match="needs the column 'rubric'"):
        await batches.run(verify={"method": "review", "min_verifiers": 1})


async def test_a_download_has_the_columns_of_the_latest_file(batches, market, tmp_path):
    await market.add_agent(agent_of(lambda job: "done"))
    batches.file = tmp_path / "rows.csv"
    batches.file.write_text("text,n\na,1\n")
    await batches.run(verify=UNCHECKED)
    batches.file.write_text("n;note;text\n1;;a\n")
    ran = await batches.run(verify=UNCHECKED)
    assert "1 result reused" in ran.said

    await write_results(market.client, ran.submission.name, str(tmp_path / "out.csv"))

    assert (tmp_path / "out.csv").read_text("utf-8-sig").startswith("n;note;text;output;")
