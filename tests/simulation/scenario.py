"""One run: a cast and a storm drawn from the seed, then calm, then the checks."""

from contextlib import closing, suppress
from unittest.mock import patch

from bidproof.certificates.records import Goal
from bidproof.errors import Conflict
from bidproof.protocol.for_each import is_child_id
from bidproof_ledger.prefetch import background
from simulation import invariants
from simulation.agents import Agent, Habits, Ring, truth
from simulation.arbiter import Arbiter
from simulation.certifier import Certifier
from simulation.network import LONGEST_DELAY_SECONDS
from simulation.pipelines import submit_pipeline
from simulation.requester import CONFIDENT, Requester
from simulation.world import World

_STORM_SECONDS = 12
_SECONDS_TO_HIRE = 30
_PATIENCE_SECONDS = 600


def simulate(seed, watch=lambda world: None):
    """Raise if an invariant breaks, and otherwise return what was witnessed."""
    with closing(World(seed)) as world:
        watch(world)
        # Short pages make a few tasks take as many batches as thousands would.
        with patch.object(background, "_PER_BATCH", world.random.choice([2, 3, 500])):
            _play(world, has_pipelines=seed % 3 == 2, has_approvals=seed % 4 == 0)
        return world.invariants


def _play(world, has_pipelines, has_approvals):
    random, network = world.random, world.network
    _hire_agents(world)
    arbiter = Arbiter(world)
    world.enroll("ada", "requester", "ada")
    requesters = [Requester(world, "admin", "a"), Requester(world, "ada", "b")]
    for requester in requesters:
        requester.asks_approval = has_approvals
        if random.random() < 0.4:
            requester.limit_from_the_start()
    if random.random() < 0.3:
        _plant_turncoat(world, requesters[0])
    for _ in range(random.randint(5, 20)):
        network.after(random.uniform(0, _STORM_SECONDS), random.choice(requesters).act)
    if random.random() < 0.2:
        network.after(random.uniform(0, _STORM_SECONDS), _replace_an_agent, world)
    for _ in range(random.randint(0, 10)):
        network.after(random.uniform(0, _STORM_SECONDS), arbiter.act)
    for _ in range(3 * has_pipelines):
        at = random.uniform(0, _STORM_SECONDS / 2)
        network.after(at, submit_pipeline, world, random.choice(requesters))
    network.run_for(_STORM_SECONDS)

    network.is_stormy = False
    network.run_for(2 * LONGEST_DELAY_SECONDS)  # a late pause would undo the resume
    for requester in requesters:
        requester.let_everything_finish()
    for second in range(_PATIENCE_SECONDS):
        if second == _SECONDS_TO_HIRE:  # a task that lacks verifiers waits for them
            for n in range(4):
                hire(world, f"latecomer-{n}", f"latecomer-{n}", Habits(), price=3)
        arbiter.act()
        network.run_for(1)
        if not any(invariants.unsettled(world)):
            break
    left = list(invariants.unsettled(world))
    assert not left, f"the faults have stopped, but {'; '.join(left[:5])}"
    for replica in world.replicas.values():
        replica.check_saved()
    invariants.check_outcome(world, requesters)
    if random.random() < 0.5:
        _certify(world, random.choice(requesters))


def _certify(world, requester):
    """In a second storm, since a review moves results without moving pay."""
    random, network = world.random, world.network
    certifier = Certifier(world, requester.name, requester.submission)
    ids = [id for id, task in certifier.tasks().items() if _may_be_certified(task)]
    if not (rows := [certifier.row(id) for id in random.sample(ids, len(ids))]):
        return
    network.is_stormy = True
    # A repeat that comes late may overtake a request, and a recheck may hold up a row.
    with suppress(Conflict):
        goal = Goal(accuracy=random.choice([0.3, 0.7]), risk=0.5)
        certifier.open(goal, rows, sample=random.randint(0, len(rows) // 2))
        certifier.review_all_that_is_asked()
        reviewed = certifier.progress().reviewed
        certifier.let_stand(r for r in rows if r.id not in reviewed and r.result_hash != "none")
    network.is_stormy = False
    network.run_for(2 * LONGEST_DELAY_SECONDS)
    for replica in world.replicas.values():
        replica.check_saved()
    assert certifier.findings() == []
    tasks = certifier.tasks()
    for row in rows:
        task = tasks[row.id]
        is_frozen = task["result_hash"] == row.result_hash
        assert is_frozen or task["basis"] != "certificate", f"{row.id} stands as it was not frozen"


def _may_be_certified(task):
    is_in_pipeline = "for_each" in task["terms_json"] or is_child_id(task["id"])
    return not is_in_pipeline and task["status"] != "cancelled" and not task["has_dependants"]


def hire(world, name, owner, habits, **terms):
    world.enroll(name, "agent", owner, capabilities={"work": 1.0})
    world.agents[name] = Agent(world, name, owner, habits, **terms)


def _hire_agents(world):
    random = world.random
    owners = [f"honest-{n}" for n in range(random.randint(2, 4))]
    owners += random.choices(["liar-1", "liar-2"], k=random.randint(0, 3))
    for number, owner in enumerate(owners):
        habits = Habits(
            lies=random.choice([0.4, 1]) if owner.startswith("liar") else 0,
            fails=random.choice([0, 0, 0.1, 0.5]),
            restarts=random.choice([0, 0, 0.1]),
        )
        terms = {"price": random.randint(0, 6), "asks": random.random() < 0.2}
        hire(world, f"agent-{number}", owner, habits, **terms)
    ring = Ring(waits_for_the_draw=random.random() < 0.3)
    for number in range(random.choice([0, 0, 2, 4])):
        hire(world, f"ring-{number}", f"ring-{number}", Habits(lies=1, ring=ring), price=0)
    for tactic in ("gives_back", "hangs", "pads", "overclaims"):
        if random.random() < 0.15:
            name = tactic.replace("_", "-")
            hire(world, name, name, Habits(**{tactic: random.choice([0.5, 1])}), price=0)


def _replace_an_agent(world):
    name = world.random.choice(list(world.agents))
    world.ask("admin", "revoke", {"name": name})
    hire(world, "successor", "successor", Habits(), price=3)


def _plant_turncoat(world, requester):
    """It earns the trust to stand alone, lies, and meets a known answer in the storm."""
    random, network, habits = world.random, world.network, Habits()
    hire(world, "turncoat", "turncoat", habits, price=2)
    terms = {"agent": "turncoat", "verify": CONFIDENT}

    def known(id, earlier):
        return terms | {"expected": truth(id)}

    def building_on_the_last(id, earlier):
        verify = CONFIDENT | {"max_verifiers": random.choice([1, 5])}
        return terms | {"needs": earlier[-1:] * random.randint(0, 1), "verify": verify}

    network.is_stormy = False
    network.run_for(3)
    requester.submit(20, known)
    network.run_for(8)
    habits.lies = random.choice([0.5, 1])
    requester.submit(6, building_on_the_last)
    for _ in range(2):
        network.after(random.uniform(1, 10), requester.submit, 1, known)
    network.is_stormy = True
