"""Rows with a truth, three agents that share some mistakes, and one that makes none."""

from random import Random

from bidproof import Agent

LABELS = ("billing", "bug", "account", "feature")


def truth(row):
    return LABELS[row["n"] % 4]


def answer(agent, row):
    if agent == "wise":
        return truth(row)
    if Random(f"trap {row['n']}").random() < 0.04:
        return LABELS[(row["n"] + 1) % 4]
    own = Random(f"{agent} {row['n']}")
    return own.choice(LABELS) if own.random() < 0.25 else truth(row)


def rows(count):
    return [{"n": n} for n in range(count)]


async def hire(batches, *names):
    calls = batches.calls
    for name in names:
        agent = Agent()

        @agent.handler("work", price=500 if name == "wise" else 1, slots=8)
        def work(job):
            calls.append((job.agent, job.input))
            return {"label": answer(job.agent, job.input)}

        await batches.market.add_agent(agent, name)


def wrong_rows(ran):
    return sum(row["output"] != {"label": truth(row["input"])} for row in ran.rows)
