"""The work of a chaos run: who does it, at what price, and what each of them answers."""

import json
from hashlib import sha256

CAPABILITY = "digest"
HONEST = [f"honest-{n}" for n in range(1, 6)]
LIARS = ["liar-1", "liar-2"]
# Liars are the cheaper, so that they win auctions.
PRICES = dict.fromkeys(HONEST, 3) | dict.fromkeys(LIARS, 1)


def right_answer(input, needed):
    """It depends on every needed result and on their order, so an error spreads."""
    return sha256(json.dumps([input["text"], needed]).encode()).hexdigest()


def answer_of(agent, right):
    """A liar lies about a quarter of all tasks. Its lie holds its name, so none ever agree."""
    lies = agent in LIARS and sha256(f"{agent} {right}".encode()).digest()[0] < 64
    return f"what {agent} made up for {right}" if lies else right
