"""A small model to tune: ridge regression on a polynomial, fitted by gradient descent.

The data is made up: a bent curve with noise, from a fixed seed. Only arithmetic is used, so a
verifier that trains the model again gets the same error.
"""

import random
from dataclasses import dataclass

Points = list[tuple[float, float]]

_STEPS = 150
_DIGITS = 5


@dataclass(frozen=True)
class Settings:
    degree: int = 1
    learning_rate: float = 0.02
    penalty: float = 0.1


def _made_up_points(count: int, seed: int) -> Points:
    chance = random.Random(seed)
    inputs = [2 * chance.random() - 1 for _ in range(count)]
    return [(x, 3 * x * x * x + 1.5 * x * x - x + 0.4 * (chance.random() - 0.5)) for x in inputs]


TRAIN = _made_up_points(60, seed=1)
# Settings are chosen on DEV. HOLDOUT only measures what was chosen.
DEV = _made_up_points(60, seed=2)
HOLDOUT = _made_up_points(200, seed=3)


def train(settings: Settings) -> list[float]:
    """The weights of the polynomial, lowest power first."""
    weights = [0.0] * (settings.degree + 1)
    for _ in range(_STEPS):
        slopes = [settings.penalty * weight for weight in weights]
        for x, y in TRAIN:
            pull = (predict(weights, x) - y) / len(TRAIN)
            for power in range(len(weights)):
                slopes[power] += pull
                pull *= x
        weights = [w - settings.learning_rate * s for w, s in zip(weights, slopes, strict=True)]
    return weights


def predict(weights: list[float], x: float) -> float:
    y = 0.0
    for weight in reversed(weights):
        y = y * x + weight
    return y


def error(weights: list[float], points: Points) -> float:
    """The mean squared error."""
    misses = [predict(weights, x) - y for x, y in points]
    return round(sum(miss * miss for miss in misses) / len(points), _DIGITS)
