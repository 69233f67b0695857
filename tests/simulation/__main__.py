"""Runs many seeds and prints those that fail, or tells the story of one."""

import argparse
import sys
import time
import traceback
from collections import Counter

from simulation.network import START
from simulation.scenario import simulate


def run_many(seeds):
    began, happened, failed = time.monotonic(), Counter(), 0
    for done, seed in enumerate(seeds, 1):
        try:
            happened += simulate(seed).happened
        except Exception as error:
            failed += 1
            place = traceback.extract_tb(error.__traceback__)[-1]
            print(f"seed {seed} fails in {place.name}: {error!r:.300}", flush=True)
        if done % 500 == 0 or done == len(seeds):
            print(f"{done:,} seeds, {failed} failed, {time.monotonic() - began:.0f} s", flush=True)
    print(", ".join(f"{count:,} {what}" for what, count in happened.most_common()))
    if failed:
        sys.exit("`make simulate SEED=<seed>` tells the story of one")


def tell_story(seed):
    worlds = []
    try:
        simulate(seed, watch=worlds.append)
    finally:
        for at, sender, receiver, message in worlds[0].invariants.history:
            print(f"{at - START:7.2f} {sender} to {receiver}: {message!r}")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", type=int, default=10_000, help="how many to run")
parser.add_argument("--first", type=int, default=0, help="the seed to begin with")
parser.add_argument("--seed", type=int, help="run this one alone, and print all that happens")
options = parser.parse_args()
if options.seed is None:
    run_many(range(options.first, options.first + options.seeds))
else:
    tell_story(options.seed)
