"""Numbers, for a person to read."""

from decimal import Decimal
from math import floor

# Outside these, the zeros are harder to count than an exponent is to read.
_LEAST_IN_FULL, _MOST_IN_FULL = 1e-9, 1e15


def chance(probability: float) -> str:
    """Rounded down, so that nothing looks certain, or on target, that is not."""
    return f"{floor(round(probability * 10_000, 6)) / 100:g}%"


def figure(value: float) -> str:
    """With every digit that it has, so that two values which differ never look alike."""
    if value and not _LEAST_IN_FULL <= abs(value) < _MOST_IN_FULL:
        return repr(value)
    return f"{Decimal(repr(value)):,f}".removesuffix(".0")
