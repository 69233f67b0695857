"""The geometry of charts. A plot is 100 by 100, and the page stretches it to fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from math import ceil, floor, log10
from typing import NamedTuple

from bidproof.wording import numbers

Values = Sequence[float | None]


@dataclass(frozen=True)
class Series:
    name: str
    tone: str
    values: Values


class Bar(NamedTuple):
    tone: str
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Chart:
    """Series over the same labelled steps, as lines or stacked bars. None is a gap."""

    labels: Sequence[str]
    series: Sequence[Series]
    stacked: bool = False
    scale: str = "count"  # or `share`, from 0 to 1, or `metric`, which need not show 0

    @property
    def is_empty(self) -> bool:
        if self.scale == "count":
            return not any(self._heights)
        return not self._heights

    @cached_property
    def bounds(self) -> tuple[float, float]:
        if self.scale == "share" or not self._heights:
            return 0, 1
        low, high = min(self._heights), max(self._heights)
        if self.scale == "count":
            return 0, 2 * ceil(_round_up(max(high, 2) / 2))
        # Halved first, so that the widest finite range cannot overflow.
        half = high / 2 - low / 2 or abs(high) / 20 or 1
        step = _round_up(max(half / 2, 1e-300))
        low, high = floor(low / step) * step, ceil(high / step) * step
        return (low, high) if low < high else (low - step, high + step)

    @property
    def ticks(self) -> list[str]:
        low, high = self.bounds
        # Less the noise of the arithmetic that found them.
        return [self.figure(float(f"{at:.14g}")) for at in (high, low / 2 + high / 2, low)]

    @property
    def step(self) -> float:
        return 100 / max(len(self.labels), 1)

    def _x(self, place: int) -> float:
        """Of a line's point: the first and last lie on the edges, above their labels."""
        return 100 * place / (len(self.labels) - 1) if len(self.labels) > 1 else 50

    def figure(self, value: float) -> str:
        if self.scale == "count":
            return f"{value:,.0f}"
        return numbers.chance(value) if self.scale == "share" else numbers.figure(value)

    def reading(self, place: int) -> str:
        values = ((series.name, series.values[place]) for series in self.series)
        told = [f"{name} {self.figure(value)}" for name, value in values if value is not None]
        return f"{self.labels[place]}: {', '.join(told) or 'nothing'}"

    def bars(self) -> list[Bar]:
        bars = []
        for place in range(len(self.labels)):
            total = 0.0
            for series in self.series:
                if value := series.values[place]:
                    bottom, top = self._y(total), self._y(total := total + value)
                    x, width = (place + 0.15) * self.step, 0.7 * self.step
                    bars.append(Bar(series.tone, x, top, width, bottom - top))
        return bars

    def line(self, values: Values) -> str:
        return " ".join(f"M{'L'.join(run)}" for run in self._runs(values))

    def dots(self, values: Values) -> str:
        """Strokes of no length: unlike circles, they stay round when the plot is stretched."""
        return " ".join(f"M{point}h0" for run in self._runs(values) for point in run)

    def band(self, lows: Values, highs: Values) -> str:
        pairs = zip(self._runs(lows), self._runs(highs), strict=True)
        return " ".join(f"M{'L'.join([*high, *reversed(low)])}Z" for low, high in pairs)

    @cached_property
    def _heights(self) -> list[float]:
        if self.stacked:
            columns = zip(*(series.values for series in self.series), strict=True)
            return [sum(value or 0 for value in column) for column in columns]
        return [value for series in self.series for value in series.values if value is not None]

    def _runs(self, values: Values) -> list[list[str]]:
        points = [
            None if value is None else f"{self._x(place):.2f},{self._y(value):.2f}"
            for place, value in enumerate(values)
        ]
        return [list(filter(None, run)) for is_drawn, run in groupby(points, bool) if is_drawn]

    def _y(self, value: float) -> float:
        low, high = self.bounds
        return 100 - 100 * ((value / 2 - low / 2) / (high / 2 - low / 2))


def _round_up(value: float) -> float:
    magnitude = 10.0 ** floor(log10(value))
    return next(m * magnitude for m in (1, 1.5, 2, 2.5, 3, 4, 5, 10) if m * magnitude >= value)
