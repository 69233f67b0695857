"""The `market` fixture starts the agents of a TOML file."""

AGENTS = """
[agent.ann]
owner = "acme"
family = "python"
pools = ["private"]
capability.shout = { python = "shout.py:shout", score = 0.75 }

[agent.bob.capability.shout]
python = "shout.py:shout"
"""


async def test_agents_of_a_toml_file_are_registered_as_it_says_and_do_work(market, tmp_path):
    (tmp_path / "shout.py").write_text("def shout(job):\n    return job.input.upper()\n")
    (tmp_path / "agents.toml").write_text(AGENTS)

    running = await market.add_agents(tmp_path / "agents.toml")

    assert [agent.name for agent in running] == ["ann", "bob"]
    assert {
        (each.owner, each.family, tuple(each.pools), each.capabilities["shout"])
        for each in (view.principal for view in await market.client.agents())
    } == {("acme", "python", ("private",), 0.75), ("bob", None, (), 1)}
    task = await market.client.submit("shout", "hi", verify={"min_verifiers": 1})
    assert (await market.client.wait(task.id, timeout=30)).output == "HI"
