"""How much an agent may be paid where a task sets no `max_price`.

The bound follows the middle owner's price, which a minority can move neither up nor down.
"""

from collections.abc import Iterable
from statistics import median_low

DEAREST_RATIO = 100


def dearest_ordinary(prices: Iterable[tuple[str, int]]) -> int:
    """Of these owners' prices, the highest that is within reach of the usual one."""
    listed = sorted(prices, key=lambda pair: pair[1], reverse=True)
    lowest_by_owner = dict(listed)
    bound = DEAREST_RATIO * max(1, median_low(lowest_by_owner.values() or [0]))
    return next((price for _, price in listed if price <= bound), 0)
