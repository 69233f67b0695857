from support.script import ONE_CHECK, REVIEWED


def test_a_verifier_that_cannot_do_a_task_is_not_asked_again(script):
    script.hire("runner", price=1)
    checker = script.hire("checker", holds=True)
    script.start("t", verify=ONE_CHECK)

    checker.fail("t", cannot_do=True)

    assert (script.status("t"), checker.checked) == ("disputed", ["t"])
    assert "checker cannot do it: it broke" in script.error("t")


def test_another_reviewer_takes_the_place_of_one_that_cannot(script):
    script.hire("runner", price=1)
    reviewers = script.hire("one", "two", holds=True)
    script.start("t", verify=REVIEWED)
    first, second = sorted(reviewers, key=lambda agent: not agent.checked)

    first.fail("t", cannot_do=True)
    script.until(lambda: second.checked)
    second.answer("t")

    assert (script.status("t"), first.checked) == ("accepted", ["t"])


def test_an_agent_that_could_not_run_a_task_is_not_asked_to_recompute_it(script):
    small = script.hire("small", holds=True, price=1)
    script.hire("large")
    script.start("t", verify=ONE_CHECK)

    small.fail("t", cannot_do=True)

    assert (script.status("t"), small.checked) == ("disputed", [])
    assert "small cannot do it: it broke" in script.error("t")


def test_a_dispute_for_want_of_able_verifiers_names_each_and_a_way_on(script):
    script.hire("runner", price=1)
    script.hire("sound")
    unable = script.hire("one", "two", holds=True)
    script.start("t", verify={"min_verifiers": 3})

    for agent in unable:
        agent.fail("t", cannot_do=True)

    assert script.error("t") == (
        "too_few_verifiers: needs 3 independent verifiers for work, and only 1 could check the "
        'result. Add an agent, or set "min_verifiers": 1 in verify. '
        "one, two cannot do it: it broke"
    )


def test_no_task_fails_while_the_verifier_that_it_needs_has_stopped(script):
    script.hire("runner", price=1)
    checker = script.hire("checker")
    checker.stop("no credit")
    script.start("t", verify=ONE_CHECK | {"wait": 1, "on_dispute": "fail"})
    script.wait(10)
    assert script.status("t") == "verifying"

    checker.stop(None)

    assert script.status("t") == "accepted"
