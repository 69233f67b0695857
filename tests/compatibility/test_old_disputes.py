"""Disputes of 0.1.0 had nothing reserved, and its decisions could wait for a budget."""

import json

from support.shortcuts import sql

from bidproof_testing.market import until
from compatibility.sample import sample_market
from compatibility.versions import RECORDED

_DEFER = """
INSERT INTO bidproof_ledger.deferred
SELECT number, requester || '/' || coalesce(submission, ''), 1, json_build_object(
    'number', number, 'revision', revision, 'decision', 'old', 'by', 'admin',
    'choice', 'result', 'work', work
) FROM bidproof_ledger.tasks JOIN bidproof_ledger.specs USING (number) WHERE status = 'disputed';
"""
_PRICES = """SELECT sum(answers.price) FROM bidproof_ledger.answers
    JOIN bidproof_ledger.tasks ON task = number WHERE status = 'disputed'"""
_TOTALS = """SELECT dispute_credits, (
    SELECT sum((share ->> 'answers')::int) FROM bidproof_ledger.shares
    WHERE submission = submissions.key
)
    FROM bidproof_ledger.submissions WHERE (counts ->> 'disputed') IS NOT NULL"""


def dump():
    recorded = (RECORDED[0] / "database.sql").read_text(encoding="utf-8")
    return recorded + "UPDATE bidproof_ledger.answers SET price = 2;"


async def test_an_old_dispute_is_reserved_for_and_its_answers_count_once(
    bidproof_postgres, tmp_path
):
    async with sample_market(tmp_path / "market", bidproof_postgres, dump()) as market:
        ((prices,),) = await sql(market, _PRICES)
        ((reserved, counted),) = await sql(market, _TOTALS)
        assert reserved == prices > 0

        (decision,) = [decision async for decision in market.client.decisions.all()]
        await market.client.decisions.accept_leading({decision.id: 1})
        await market.reaches("disputed", "accepted")

        assert list(map(tuple, await sql(market, _TOTALS))) == [(0, counted)]


async def test_a_decision_that_waited_for_a_budget_is_carried_out(bidproof_postgres, tmp_path):
    async with sample_market(tmp_path / "market", bidproof_postgres, dump() + _DEFER) as market:
        assert (await market.reaches("disputed", "accepted")).basis == "decision"
        assert await sql(market, "TABLE bidproof_ledger.deferred") == []


def with_terms(terms):
    return f"UPDATE bidproof_ledger.specs SET terms_json = '{json.dumps(terms)}' WHERE number = 4;"


async def test_an_old_dispute_with_a_known_answer_gets_that_answer(bidproof_postgres, tmp_path):
    known = with_terms({"capability": "guess", "expected": "mine"})
    async with sample_market(tmp_path / "market", bidproof_postgres, dump() + known) as market:
        done = await market.reaches("disputed", "accepted")

        async def is_withdrawn():
            return (await market.client.decisions.get("dispute-4-1")).status == "withdrawn"

        assert (done.basis, done.output, done.cost) == ("known", "mine", 0)
        await until(is_withdrawn)


async def test_an_old_dispute_whose_schema_only_has_that_word_stays(bidproof_postgres, tmp_path):
    other = with_terms({"capability": "guess", "output_schema": {"properties": {"expected": {}}}})
    async with sample_market(tmp_path / "market", bidproof_postgres, dump() + other) as market:

        async def is_passed_over():
            return not await sql(market, "TABLE bidproof_ledger.deferred")

        await until(is_passed_over)
        assert (await market.client.get("disputed")).status == "disputed"


async def test_an_old_batchs_bill_gives_each_agent_its_runs(bidproof_postgres, tmp_path):
    async with sample_market(tmp_path / "market", bidproof_postgres, dump()) as market:
        bill = await market.client.submission("batch").get()

    shares = bill.agents.values()
    assert sum(share.runs for share in shares) == bill.runs > 0
    assert [share.asked for share in shares] == [2 * share.runs for share in shares]
