"""What a verifier is told, and when."""

from support.script import ONE_CHECK, REVIEWED


def test_a_verifier_that_recomputes_is_told_neither_the_result_nor_its_author(script):
    script.hire("runner", price=1)
    checker = script.hire("checker")

    script.complete("t", verify=ONE_CHECK)

    told = checker.awards[0].to_json().decode()
    assert checker.awards[0].method == "recompute"
    assert [word in told for word in ("runner", script.task("t")["result_hash"])] == [False, False]


def test_a_reviewer_is_told_which_result_to_judge(script):
    script.hire("runner", price=1)
    critic = script.hire("critic")

    script.complete("t", verify=REVIEWED)

    told = [(award.method, award.result_hash) for award in critic.awards]
    assert told == [("review", script.task("t")["result_hash"])]


def test_under_both_nobody_sees_the_result_while_another_still_recomputes(script):
    script.hire("runner", price=1)
    quick, slow = script.hire("quick"), script.hire("slow", holds=True)
    script.start("t", verify={"method": "both"})
    assert [award.method for award in quick.awards] == ["recompute"]

    slow.answer("t")

    assert [award.method for award in quick.awards] == ["recompute", "review"]


def test_a_verifier_that_is_drawn_while_full_is_asked_once_it_has_room(script):
    script.hire("runner", price=1)
    checker = script.hire("checker", slots=1, holds=True)
    script.start("a", "b", verify=ONE_CHECK)
    assert checker.holding == ["a"]

    checker.answer("a")

    assert checker.holding == ["b"]
