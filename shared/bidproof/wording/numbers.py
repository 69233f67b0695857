"""Numbers, for a person to read."""

from math import floor


def chance(probability: float) -> str:
    """Rounded down, so that nothing looks certain, or on target, that is not."""
    return f"{floor(round(probability * 10_000, 6)) / 100:g}%"
