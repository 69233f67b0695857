"""The benchmark's agent, with default settings."""

from bench.speed.workload import output_of

from bidproof import Agent

agent = Agent()


@agent.handler("digest")
def digest(job):
    return output_of(job.input)
