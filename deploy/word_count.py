"""The example agent of the deployment."""

from bidproof import Agent, Job

agent = Agent()


@agent.handler("word_count", price=1)
def word_count(job: Job) -> dict[str, int]:
    return {"words": len(job.input["text"].split())}
