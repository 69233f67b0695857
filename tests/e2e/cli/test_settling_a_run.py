import re

import httpx2 as httpx

SPLIT = """
from bidproof import Agent

agent = Agent()
agent.handler("name")(lambda job: job.agent)
agent.handler("shout")(lambda job: job.needs[0].output.upper())
"""
RUN = ("run", "plan.jsonl", "--agents", "split.py")
PLAN = [{"id": "a", "capability": "name"}, {"id": "b", "capability": "shout", "needs": ["a"]}]


def test_a_plan_with_a_dispute_ends_and_is_finished_with_review(user):
    user.write("split.py", SPLIT)
    user.write_rows("plan.jsonl", PLAN)
    stopped = user.bidproof(*RUN).exits(1)
    assert [row["status"] for row in stopped.lines] == ["disputed", "blocked"]
    assert "a dispute has to be settled for 1 task to start" in stopped.stderr
    assert "again with --review" in stopped.stderr

    reviewed = user.bidproof(*RUN, "--review")
    link = reviewed.until(lambda: re.search(r"http://\S+", reviewed.stderr))[0]
    assert httpx.get(link, follow_redirects=True, trust_env=False).status_code == 200
    (waiting,) = user.bidproof("decision", "show", "--json").exits(0).lines
    user.bidproof("decision", "respond", waiting["id"], "--output", '"ada"', "--accept").exits(0)

    results = reviewed.exits(0).lines
    assert [(row["output"], row["basis"]) for row in results] == [
        ("ada", "decision"),
        ("ADA", "consensus"),
    ]
