"""Numbers and lists as a report spells them."""

from collections.abc import Iterable


def dollars(amount: float) -> str:
    for unit, size in (("T", 1e12), ("B", 1e9), ("M", 1e6)):
        if amount >= size:
            return f"${amount / size:,.1f}{unit}"
    return f"${amount:,.2f}"


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
