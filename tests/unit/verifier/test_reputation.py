"""What the auctioneer learns of an agent from its checks."""


def counts(script, agent, requester="admin"):
    record = script.record(agent, requester)
    return record.accepted, record.rejected


def test_after_one_rejection_the_cheapest_agent_loses_the_next_auction(script):
    script.hire("liar", price=0, lies=True)
    script.hire("one", "two", "three")
    script.complete("first")

    script.complete("second")

    assert [script.winners(id).count("liar") for id in ("first", "second")] == [1, 0]
    assert counts(script, "liar") == (0, 1)
    assert counts(script, script.task("first")["agent"])[1] == 0


def test_a_record_with_one_requester_counts_for_nothing_with_another(script):
    script.enroll("ada", "requester")
    agent = script.hire("agent", price=0, lies=True)
    script.hire("one", "two", "three")
    script.complete("first")
    agent.lies = False

    script.complete("second", sender="ada")

    assert script.winners("second") == ["agent"]
    assert (counts(script, "agent"), counts(script, "agent", "ada")) == ((0, 1), (1, 0))


def test_a_tie_is_not_held_against_the_executor(script):
    script.hire("runner", price=1)
    script.hire("one")
    script.hire("liar", lies=True)

    script.start("t")

    assert (script.status("t"), counts(script, "runner")) == ("disputed", (0, 0))


def test_a_known_answer_that_all_agents_contradict_is_not_held_against_them(script):
    script.hire("runner", price=1)
    script.hire("one", "two")

    script.start("t", expected={"answer": "a slip"})

    assert (script.task("t")["basis"], counts(script, "runner")) == ("known", (0, 0))
