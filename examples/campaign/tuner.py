"""The handler that every agent runs: search one setting, and keep what is best on the dev set."""

from dataclasses import asdict, replace
from typing import Any

from model import DEV, HOLDOUT, Settings, error, train

from bidproof import Job

# Each agent's lane is one setting. The next lane takes over from it.
AGENT_OF = {"degree": "shaper", "learning_rate": "pacer", "penalty": "trimmer"}
NEXT_LANE = {"degree": "learning_rate", "learning_rate": "penalty", "penalty": "degree"}
FIRST_LANE = "degree"


def todo_id(lane: str, round: int) -> str:
    return f"tune-{lane}-{round}"


def tune(job: Job) -> dict[str, Any]:
    start, lane = Settings(**job.input["settings"]), job.input["lane"]
    trials = {settings: train(settings) for settings in (start, *_neighbours(start, lane))}
    best = min(trials, key=lambda settings: error(trials[settings], DEV))
    following = NEXT_LANE[lane]
    next_round = job.input["round"] + (following == FIRST_LANE)
    return {
        "settings": asdict(best),
        "dev_metric": error(trials[best], DEV),
        "holdout_metric": error(trials[best], HOLDOUT),
        "successor_todos": [
            {
                "todo_id": todo_id(following, next_round),
                "target_agent_id": AGENT_OF[following],
                "action_kind": "search",
            }
        ],
    }


def _neighbours(settings: Settings, lane: str) -> list[Settings]:
    value = getattr(settings, lane)
    nearby = (max(value - 1, 0), value + 1) if lane == "degree" else (value / 3, value * 3)
    return [replace(settings, **{lane: round(each, 6)}) for each in nearby]
