"""Real money, in whatever currency the agents' prices are in. It is added up in billionths."""

from decimal import Decimal
from typing import Annotated

from pydantic import Field

BILLION = 10**9
MAX_SPEND_PER_RUN = 10**6
# A report of more for one run is only believed if most owners make such reports.
ORDINARY_TOKENS = 100_000
ORDINARY_BILLIONTHS = 10 * BILLION

Money = Annotated[float, Field(ge=0, le=10**15, allow_inf_nan=False)]
Billionths = Annotated[int, Field(ge=0, le=MAX_SPEND_PER_RUN * BILLION, strict=True)]


def exact(amount: float) -> Decimal:
    """The digits as they were written, so that 0.1 is a tenth."""
    return Decimal(repr(amount))


def billionths(amount: float) -> int:
    return round(exact(amount) * BILLION)


def spelled(amount: float) -> str:
    """With two decimals, or as many as show three digits of a small amount."""
    digits = exact(amount)
    places = max(2, 2 - digits.adjusted()) if amount else 2
    whole, _, decimals = f"{digits:,.{places}f}".partition(".")
    return f"{whole}.{decimals.rstrip('0'):0<2}"
