"""How often colluding owners get a wrong result accepted, through the services' real rules."""

from collections import Counter
from contextlib import closing
from math import comb

from simulation.agents import Ring
from simulation.calm import CalmWorld

OWNERS = 30
TASKS_PER_MARKET = 500
# Each requester learns for itself, so with few tasks each, no colluder ever has a bad name.
_TASKS_PER_NEWCOMER = 5
TACTICS = ("always lie", "lie only when drawn together", "always lie, to new requesters")


def chance_of_the_draw(colluders, owners=OWNERS):
    """That two of three owners drawn are colluders, where the executor is not one."""
    honest = owners - 1 - colluders
    return (comb(colluders, 2) * honest + comb(colluders, 3)) / comb(owners - 1, 3)


def attack(seed, colluders, tactic, *, tasks=TASKS_PER_MARKET, price=1, verify=None):
    """Colluders ask `price` and answer at once. Honest owners ask 2. Counts outcomes and runs."""
    with closing(CalmWorld(seed)) as world:
        ring = Ring(waits_for_the_draw=tactic == TACTICS[1])
        world.hire("honest", OWNERS - colluders, price=2)
        world.hire("ring", colluders, price=price, slots=100, seconds=0.05, lies=1, ring=ring)
        each = _TASKS_PER_NEWCOMER if tactic == TACTICS[2] else tasks
        for number in range(tasks // each):
            world.submit(each, f"requester-{number}", f"t{number}-", verify=verify or {})
        world.finish()
        return world.outcomes() + Counter(runs=world.runs())


def main():
    print("| Colluders | Tactic | Wrong | Disputed | Runs a task | The draw allows |")
    print("| --- " * 6 + "|")
    seeds = range(20)
    tasks = len(seeds) * TASKS_PER_MARKET
    for colluders in (3, 9):
        for tactic in TACTICS:
            counted = sum((attack(seed, colluders, tactic) for seed in seeds), Counter())
            print(
                f"| {colluders / OWNERS:.0%} | {tactic} | {counted['wrong'] / tasks:.2%} "
                f"| {counted['disputed'] / tasks:.2%} | {counted['runs'] / tasks:.2f} "
                f"| {chance_of_the_draw(colluders):.2%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
