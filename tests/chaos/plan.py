"""Which faults strike, whom and when. It all follows from the seed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from chaos import faults
from chaos.answers import PRICES

from bidproof.runtime.config import SERVICES
from bidproof.runtime.postgres.connections import SILENCE_SECONDS

# How many cards each kind has in the deck that faults are dealt from.
KINDS = {
    "service killed": 5,
    "service stopped": 4,
    "agent killed": 3,
    "agent stopped": 3,
    "Postgres crashed": 2,
    "NATS restarted": 2,
    "node lost": 1,
    "database frozen": 3,
    "bus frozen": 3,
    "clock wrong": 1,
}
_FAULTS_PER_WAVE = (2, 9)
_SHORT_SECONDS = (0.5, 3.5)
# Every so many waves, one lasts until locks are lost and connections given up.
_LONG_EVERY = 10
_LONG_SECONDS = (SILENCE_SECONDS + 2, SILENCE_SECONDS + 4)


@dataclass(frozen=True)
class Fault:
    kind: str
    cause: Callable
    victims: tuple[str, ...]
    options: dict = field(default_factory=dict)
    delay: float = 0

    def __str__(self):
        return f"{self.kind} ({', '.join(self.victims)})"


@dataclass(frozen=True)
class Wave:
    """Faults that begin one after another, overlap, and are repaired together."""

    faults: list[Fault]
    seconds: float


def waves(seed, shape):
    """Without end. Every kind is dealt once before any comes again."""
    random = Random(seed)
    cards = [kind for kind, count in KINDS.items() for _ in range(count)]
    deck = random.sample(list(KINDS), len(KINDS))
    number = 0
    while number := number + 1:
        is_long = number % _LONG_EVERY == 0
        seconds = random.uniform(*(_LONG_SECONDS if is_long else _SHORT_SECONDS))
        size = random.randint(*_FAULTS_PER_WAVE)
        if len(deck) < size:
            deck += random.sample(cards, len(cards))
        chosen, taken = [], set()
        for kind in deck[:size]:
            fault = _aim(kind, random, shape, min(seconds / 2, 1), is_long)
            if taken.isdisjoint(fault.victims):  # or else the card waits for the next wave
                deck.remove(kind)
                chosen.append(fault)
                taken.update(fault.victims)
        yield Wave(chosen, seconds)


def _aim(kind, random, shape, latest, is_long):
    replica = random.choice(shape.replicas_of(*SERVICES, "gateway"))
    writer = random.choice(shape.replicas_of(*SERVICES))
    agent = random.choice(list(PRICES))
    freezing = {"for_good": is_long}
    cause, victims, options = {
        "service killed": (faults.killed, [replica], {}),
        "service stopped": (faults.stopped, [replica], {}),
        "agent killed": (faults.killed, [agent], {}),
        "agent stopped": (faults.stopped, [agent], {}),
        "Postgres crashed": (faults.killed, ["postgres"], {}),
        "NATS restarted": (faults.killed, shape.nats, {}),
        "node lost": (faults.killed, [random.choice(shape.nats)], {}),
        "database frozen": (faults.database_frozen, [writer], freezing),
        "bus frozen": (faults.bus_frozen, [random.choice([replica, agent])], freezing),
        "clock wrong": (faults.clock_wrong, [agent], {"years": random.uniform(-20, 20)}),
    }[kind]
    return Fault(kind, cause, tuple(victims), options, random.uniform(0.1, latest))
