"""Stand-ins for four models. Each plays back its column of answers.csv."""

import csv
from collections.abc import Awaitable, Callable
from pathlib import Path

from bidproof import Job

with Path(__file__).with_name("answers.csv").open(newline="") as file:
    ANSWERS = {row["ticket"]: row for row in csv.DictReader(file)}


def playing_back(column: str) -> Callable[[Job], Awaitable[dict[str, str]]]:
    async def classify(job: Job) -> dict[str, str]:
        return {"label": ANSWERS[job.input["ticket"]][column]}

    return classify


small, medium, large, strong = map(playing_back, ("small", "medium", "large", "strong"))
