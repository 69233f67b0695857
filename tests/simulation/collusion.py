"""How often colluding owners get a wrong result accepted, through the services' real rules."""

from collections import Counter
from contextlib import closing
from itertools import product
from math import comb

from simulation.agents import Ring
from simulation.calm import CalmWorld

OWNERS = 30
MARKETS = 20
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
    print("| Rule | Colluders | Tactic | Wrong | In the worst market | Disputed | Runs a task |")
    print("| --- " * 7 + "|")
    for verify, tactics in (({}, TACTICS), ({"confidence": 0.99}, TACTICS[:2])):
        rule = "confidence 0.99" if verify else "default"
        for colluders, tactic in product((3, 9), tactics):
            markets = [attack(seed, colluders, tactic, verify=verify) for seed in range(MARKETS)]
            counted, tasks = sum(markets, Counter()), MARKETS * TASKS_PER_MARKET
            worst = max(market["wrong"] for market in markets) / TASKS_PER_MARKET
            print(
                f"| {rule} | {colluders / OWNERS:.0%} | {tactic} | {counted['wrong'] / tasks:.2%} "
                f"| {worst:.1%} | {counted['disputed'] / tasks:.1%} "
                f"| {counted['runs'] / tasks:.1f} |",
                flush=True,
            )
    for colluders in (3, 9):
        print(f"One draw gives {colluders} colluders {chance_of_the_draw(colluders):.2%}.")


if __name__ == "__main__":
    main()
