"""From counts of right and wrong answers to an error rate.

An agent is either flawless, as a correct program is, or errs at some unknown rate. Without the
first kind, 0.999 would take a thousand checks of every agent, however plainly it never errs.
"""

from math import exp, lgamma, log, sqrt

from bidproof_verifier.trust.values import Reliability

FLAWLESS_ERROR = 1e-4
# The beta prior of an agent that errs.
PRIOR_RIGHT = 3.0
PRIOR_WRONG = 1.0
_Z_95 = 1.96


def _log_beta(a: float, b: float) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


_LOG_PRIOR = _log_beta(PRIOR_RIGHT, PRIOR_WRONG)


def fallible_error(right: float, wrong: float) -> float:
    return (wrong + PRIOR_WRONG) / (right + wrong + PRIOR_RIGHT + PRIOR_WRONG)


def chance_flawless(right: float, wrong: float, prior: float) -> float:
    if_flawless = wrong * log(FLAWLESS_ERROR) - right * FLAWLESS_ERROR
    if_fallible = _log_beta(right + PRIOR_RIGHT, wrong + PRIOR_WRONG) - _LOG_PRIOR
    return prior / (prior + (1 - prior) * exp(min(if_fallible - if_flawless, 100)))


def error(right: float, wrong: float, flawless: float) -> float:
    return flawless * FLAWLESS_ERROR + (1 - flawless) * fallible_error(right, wrong)


def reliability(right: float, wrong: float, flawless: float) -> Reliability:
    """The interval is Wilson's on the counts alone, widened to hold the mean."""
    mean = 1 - error(right, wrong, flawless)
    count = right + wrong
    if not count:
        return Reliability(mean, 0.0, 1.0)
    centre = right + _Z_95**2 / 2
    spread = _Z_95 * sqrt(right * wrong / count + _Z_95**2 / 4)
    low, high = ((centre + side * spread) / (count + _Z_95**2) for side in (-1, 1))
    return Reliability(mean, max(min(low, mean), 0.0), min(max(high, mean), 1.0))
