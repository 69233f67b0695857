"""Fits a choice among options: each has features, and its log odds are their weighted sum."""

from collections.abc import Sequence
from math import log
from operator import mul
from typing import NamedTuple

from bidproof.certificates.agent_errors import shares

Option = list[tuple[int, float]]  # the number of each feature that it has, and its value

_STEPS = 25
_MEMORY = 6
_SETTLED = 0.01  # a gain in log likelihood that is not worth another step


class Choice(NamedTuple):
    options: list[Option]
    chosen: int
    times: int


class Prior(NamedTuple):
    mean: float
    spread: float


def chances(options: Sequence[Option], weights: Sequence[float]) -> list[float]:
    return shares([sum([weights[at] * value for at, value in option]) for option in options])


def fit(choices: Sequence[Choice], priors: Sequence[Prior]) -> list[float]:
    """The likeliest weights under normal priors, by L-BFGS."""
    weights = [prior.mean for prior in priors]
    curvature = [prior.spread**-2 for prior in priors]
    for choice in choices:
        for option in choice.options:
            for at, value in option:
                curvature[at] += choice.times * min(value * value, 4) / 8
    loss, slope = _loss(choices, priors, weights)
    history: list[tuple[list[float], list[float]]] = []
    for _ in range(_STEPS):
        direction = _direction(slope, curvature, history[-_MEMORY:])
        if _dot(direction, slope) < _SETTLED:
            break
        for halvings in range(20):
            tried = _plus(weights, -(0.5**halvings), direction)
            new_loss, new_slope = _loss(choices, priors, tried)
            if new_loss < loss:
                break
        else:
            break
        history.append((_plus(tried, -1, weights), _plus(new_slope, -1, slope)))
        weights, loss, slope = tried, new_loss, new_slope
    return weights


def _loss(
    choices: Sequence[Choice], priors: Sequence[Prior], weights: Sequence[float]
) -> tuple[float, list[float]]:
    offsets = [weight - prior.mean for weight, prior in zip(weights, priors, strict=True)]
    slope = [offset / prior.spread**2 for offset, prior in zip(offsets, priors, strict=True)]
    loss = _dot(offsets, slope) / 2
    for options, chosen, times in choices:
        excess = chances(options, weights)
        loss -= times * log(max(excess[chosen], 1e-300))
        excess[chosen] -= 1
        for option, share in zip(options, excess, strict=True):
            for at, value in option:
                slope[at] += times * share * value
    return loss, slope


def _direction(
    slope: list[float], curvature: list[float], history: list[tuple[list[float], list[float]]]
) -> list[float]:
    if not history:
        return [rise / bend for rise, bend in zip(slope, curvature, strict=True)]
    step, change = history[-1]
    along = _dot(step, slope) / _dot(step, change)
    inner = _direction(_plus(slope, -along, change), curvature, history[:-1])
    return _plus(inner, along - _dot(change, inner) / _dot(step, change), step)


def _dot(one: Sequence[float], other: Sequence[float]) -> float:
    return float(sum(map(mul, one, other)))


def _plus(start: Sequence[float], times: float, step: Sequence[float]) -> list[float]:
    return [here + times * further for here, further in zip(start, step, strict=True)]
