SPLIT = """
from bidproof import Agent

agent = Agent()
agent.handler("name")(lambda job: job.agent)
"""
RUN = ("run", "rows.jsonl", "--capability", "name", "--agents", "split.py")


def test_the_closing_words_of_run_lead_to_settled_results(user):
    user.write("split.py", SPLIT)
    user.write_rows("rows.jsonl", [{"n": 1}])
    assert "start `bidproof dev` here" in user.bidproof(*RUN).exits(1).stderr

    dev = user.bidproof("dev").ready()
    (waiting,) = dev.until(lambda: user.bidproof("decision", "show", "--json").exits(0).lines)
    user.bidproof("decision", "respond", waiting["id"], "--output", '"ada"', "--accept").exits(0)
    dev.process.terminate()
    dev.process.wait(60)

    (result,) = user.bidproof(*RUN).exits(0).lines
    assert (result["output"], result["basis"]) == ("ada", "decision")
