"""Owners that work together, and bid low to win every auction."""

import pytest
from support.shortcuts import echo, run, run_all, saying

from bidproof import Agent, check_receipt
from bidproof.proofs.checkpoints import VerifierKey
from bidproof.proofs.entries import TaskEntry
from bidproof.proofs.task_check import examine
from bidproof_verifier.trust import Trust


@pytest.fixture
def unlucky_colluders(monkeypatch):
    """They are drawn only when nobody else is left, so all that they get, they have bought."""
    monkeypatch.setattr(Trust, "weight", lambda _, scope, who: 1e-4 if "ring" in who.agent else 1)


async def test_low_bids_buy_no_vote_and_cannot_use_up_the_rounds(market, unlucky_colluders):
    for number in range(5):
        await market.add_agent(saying("wrong", price=0), f"ring-{number}")
    await market.add_agents(saying("right", price=2), 5)

    done = await run(market)

    assert (done.output, done.basis, done.round) == ("right", "consensus", 3)
    assert not [name for name in done.verifiers if "ring" in name]


async def test_two_liars_that_differ_do_not_outvote_the_truth(market, monkeypatch):
    monkeypatch.setattr(Trust, "weight", lambda _, scope, who: 1 if "liar" in who.agent else 1e-3)
    for name in ("liar-1", "liar-2"):
        await market.add_agent(saying(name, price=9), name)
    await market.add_agents(saying("right"), 4)

    done = await run(market)

    assert (done.output, done.round, len(done.verifiers)) == ("right", 1, 5)
    log = market.client.log
    assert check_receipt(await log.receipt(done.id), await log.key()).failures == []


async def test_every_round_faces_the_same_reviewers(market):
    def reviewer():
        agent = Agent()
        agent.reviewer("work")(lambda job: False)
        return agent

    await market.add_agents(echo(), 5)
    await market.add_agents(reviewer(), 8)

    done = await run(market, verify={"method": "review"})

    assert (done.round, len(done.reviews)) == (5, 10)
    assert len({review.agent for review in done.reviews}) == 2


async def test_a_result_that_breaks_honest_reviewers_is_not_passed_on_to_its_friends(
    market, unlucky_colluders
):
    def reviewer(judge):
        agent = Agent()
        agent.reviewer("work")(judge)
        return agent

    await market.add_agent(saying("trap", price=0), "ring-0")
    await market.add_agent(saying({"n": 1}, price=5), "honest")
    await market.add_agents(reviewer(lambda job: job.result["n"] == 1), 3)
    for name in ("ring-1", "ring-2"):
        await market.add_agent(reviewer(lambda job: True), name)

    done = await run(market, verify={"method": "review"})

    assert (done.output, done.round) == ({"n": 1}, 2)


async def test_under_on_tie_majority_the_executor_has_no_vote_while_others_can_be_drawn(market):
    await market.add_agent(saying("wrong", price=0), "ring-0")
    await market.add_agent(saying("wrong", price=2), "ring-1")
    await market.add_agents(saying("right", price=2), 3)
    verify = {"on_tie": "majority", "max_verifiers": 2}

    done = await run_all(
        market.client, [{"capability": "work", "agent": "ring-0", "verify": verify}] * 30
    )

    assert {task.status for task in done} == {"disputed"}


async def test_under_confidence_a_newcomers_result_needs_drawn_owners_that_suffice(market):
    await market.add_agent(echo(price=0), "newcomer")
    await market.add_agents(echo(price=2), 4)

    done = await run(market, "x", verify={"confidence": 0.99})

    assert (done.agent, len(done.verifiers)) == ("newcomer", 3)


async def test_a_receipt_fails_if_an_auctions_winner_was_counted_in_favour(market):
    await market.add_agent(saying("no", price=9), "odd")
    await market.add_agent(saying("yes", price=0), "a")
    await market.add_agent(saying("yes", price=1), "b")
    await market.client.submit("work", id="t", verify={"on_tie": "majority"})
    assert (await market.client.wait("t")).basis == "majority"
    receipt, key = await market.client.log.receipt("t"), await market.client.log.key()
    assert check_receipt(receipt, key).failures == []

    entry = TaskEntry.from_json(receipt.entry)
    bought = entry.model_copy(update={"votes": [*entry.votes, entry.result], "basis": "consensus"})
    failures, _ = examine(receipt, bought, VerifierKey.parse(key))

    assert any("won an auction, and was not drawn" in failure for failure in failures)
