"""An agent whose handler waits, as one that calls a model does. It notes the time of each run."""

import os
import time
from pathlib import Path

from bench.speed.workload import output_of

from bidproof import Agent

SLOTS = 64
WAIT_SECONDS = 2
# In the market's folder, with a line for each run of any agent.
RUNS = "runs.txt"

agent = Agent(slots=SLOTS)


@agent.handler("digest")
def digest(job):
    began = time.time()
    job.stopped.wait(WAIT_SECONDS)
    with Path(os.environ["BIDPROOF_DIR"], RUNS).open("a") as runs:
        runs.write(f"{began} {time.time()}\n")
    return output_of(job.input)
