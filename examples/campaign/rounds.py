"""The requester's side: declare the campaign, order each turn, and commit each round's evidence."""

from dataclasses import asdict
from typing import Any

from model import HOLDOUT, Settings, error, train
from tuner import AGENT_OF, todo_id

from bidproof import BidproofError, Client, TaskView

CAMPAIGN = "tune-curve"
ROUNDS = 4

_TURN_SECONDS = 120


async def run_campaign(client: Client) -> TaskView:
    """Play every round, and return the last turn."""
    settings = asdict(Settings())
    campaign = client.campaign(CAMPAIGN)
    await campaign.create(
        lanes=[
            {"agent_id": agent, "lane_id": lane, "role_id": "tuner"}
            for lane, agent in AGENT_OF.items()
        ],
        baseline_metric=error(train(Settings()), HOLDOUT),
        lower_is_better=True,
        required_full_participation_round_count=ROUNDS,
        required_holdout_improvement_count=ROUNDS,
    )
    turns: list[TaskView] = []
    for round in range(1, ROUNDS + 1):
        observations = []
        for lane in AGENT_OF:
            turns.append(await take_turn(client, lane, round, settings))
            observations.append(observe(turns[-1], event_index=len(turns)))
            settings = turns[-1].output["settings"]
        head = await campaign.evidence.commit(await campaign.evidence.prepare(observations))
        print(f"round {round}: {settings}, snapshot {head.hash[:12]}", flush=True)
    return turns[-1]


async def take_turn(client: Client, lane: str, round: int, settings: dict[str, Any]) -> TaskView:
    submitted = await client.submit(
        "tune",
        {"lane": lane, "round": round, "settings": settings},
        id=todo_id(lane, round),
        agent=AGENT_OF[lane],
        campaign={"id": CAMPAIGN, "lane": lane, "round": round},
    )
    task = await client.wait(submitted.id, _TURN_SECONDS)
    if task.status != "accepted":
        raise BidproofError(f"the turn {task.id} is {task.status}")
    return task


def observe(turn: TaskView, event_index: int) -> dict[str, Any]:
    lane = turn.input["lane"]
    before, after = turn.input["settings"][lane], turn.output["settings"][lane]
    return {
        "source_evidence_id": turn.id,
        "event_index": event_index,
        "hypothesis": f"a {lane} next to {before} lowers the dev error",
        "payload": {
            "result_status": "refuted" if after == before else "supported",
            "settings": turn.output["settings"],
            "dev_metric": turn.output["dev_metric"],
            "holdout_metric": turn.output["holdout_metric"],
        },
        "task": turn.id,
    }
