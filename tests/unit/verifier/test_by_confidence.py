"""Agents are asked one after another until an answer is likely enough."""

SURE = {"confidence": 0.9}


def test_a_newcomer_is_never_believed_alone(script):
    script.hire("newcomer")

    script.start("t", verify={"confidence": 0.51})

    assert script.reason("verifier", "t") == (
        "stuck: needs 1 independent verifier for work, 0 are online"
    )


def test_verifiers_are_asked_one_at_a_time_and_no_more_than_it_takes(script):
    script.hire("runner", price=1)
    checkers = script.hire(*"abcde", holds=True)
    script.start("t", verify=SURE)

    while script.status("t") == "verifying":
        (asked,) = (checker for checker in checkers if checker.holding)
        asked.answer("t")

    assert list(script.votes("t").values()) == [True, True]
    assert script.task("t")["confidence"] >= 0.9


def test_the_likeliest_answer_wins_in_the_same_round_even_if_a_verifier_gave_it(script):
    script.hire("liar", price=1, lies=True)
    script.hire(*"abcde")

    script.complete("t", verify=SURE)

    assert script.winners("t") == ["liar"]
    assert script.task("t")["agent"] in set("abcde") and "liar" not in script.earnings()
    assert script.votes("t")["liar"] is False


def test_an_answer_that_stays_below_the_target_is_disputed_after_max_verifiers(script):
    agents = script.hire(*"abcde", lies=True)

    script.start("t", verify=SURE | {"max_verifiers": 2})

    assert sum(len(agent.checked) for agent in agents) == 2
    assert script.status("t") == "disputed"
    assert script.error("t").endswith("below 0.9")


def test_an_agent_that_has_given_enough_known_answers_is_believed_alone(script):
    script.hire("proven")
    script.prove("proven")

    script.complete("t", verify=SURE)

    assert (script.task("t")["basis"], script.votes("t")) == ("reputation", {})


def test_a_restart_asks_no_second_verifier_while_one_is_at_work(script):
    script.hire("runner", price=1)
    checkers = script.hire("one", "two", holds=True)
    script.start("t", verify=SURE)

    script.restart("verifier")
    script.wait(3)

    assert sorted(checker.checked for checker in checkers) == [[], ["t"]]


def test_no_confidence_outweighs_a_known_answer(script):
    script.hire(*"abcd")

    script.start("t", expected={"answer": "something else"}, max_rounds=1, verify=SURE)

    assert (script.task("t")["basis"], script.task("t")["agent"]) == ("known", "admin")


def test_answers_within_the_tolerance_add_up_to_one(script):
    agents = script.hire(*"abcde", holds=True)
    script.start("t", verify=SURE | {"compare": {"abs_tol": 0.1}})

    for output in (1.0, 1.01, 1.02):
        (asked,) = (agent for agent in agents if agent.holding)
        asked.answer("t", output)

    assert (script.status("t"), len(script.earnings())) == ("accepted", 3)
