"""Who is paid, and how much."""

from support.script import REVIEWED


def test_the_requester_pays_the_executor_and_each_verifier_their_own_prices(script):
    for name, price in {"runner": 1, "one": 3, "two": 5}.items():
        script.hire(name, price=price)

    script.complete("t")

    balances = {row["name"]: row["balance"] for row in script.rows("ledger", "accounts")}
    assert balances == {"requester:admin": -9, "agent:runner": 1, "agent:one": 3, "agent:two": 5}
    assert (script.task("t")["cost"], script.submission()["spent"]) == (9, 9)


def test_a_verifier_that_is_outvoted_is_not_paid(script):
    script.hire("runner", price=1)
    script.hire("one", "two")
    script.hire("liar", lies=True)

    script.complete("t", verify={"min_verifiers": 3})

    assert script.votes("t") == {"one": True, "liar": False, "two": True}
    assert script.earnings() == {"runner": 1, "one": 2, "two": 2}


def test_a_rejected_executor_is_not_paid_and_no_answer_is_paid_twice(script):
    script.hire("liar", price=1, lies=True)
    script.hire("one", "two", "three", price=3)

    script.complete("t")

    assert script.events("t").count("rejected") == 1
    assert script.earnings() == {"one": 3, "two": 3, "three": 3}


def test_a_reviewer_is_paid_for_refuting_a_result(script):
    script.hire("runner", review_price=None)
    script.hire("critic", price=None, review_price=3, lies=True)

    script.submit("t", verify=REVIEWED)

    script.reaches("t", "disputed")
    assert script.earnings() == {"critic": 3}


def test_under_both_a_verifier_is_paid_for_its_answer_and_its_review(script):
    script.hire("runner", price=1)
    script.hire("checker", price=5, review_price=2)

    script.complete("t", verify={"method": "both", "min_verifiers": 1})

    assert script.earnings() == {"runner": 1, "checker": 7}
