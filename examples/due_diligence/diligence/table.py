"""The rows that a task was given. Each cell that is read becomes evidence."""

import math
import re
from collections.abc import Mapping

from bidproof import Failure, Job, Report

Row = Mapping[str, str]

LABELS = ("Symbol", "Name", "Sector")
FIGURES = (
    "Price",
    "Price/Earnings",
    "Dividend Yield",
    "Earnings/Share",
    "52 Week Low",
    "52 Week High",
    "Market Cap",
    "EBITDA",
    "Price/Sales",
    "Price/Book",
)

EVIDENCE_ID = re.compile(r"(?P<symbol>.+?)\[(?P<column>.+?)\]=(?P<cell>.*)", re.DOTALL)
_SHARE_CLASS = re.compile(r"\s*\(Class \w+\)$")


def evidence_id(row: Row, column: str) -> str:
    """A row, a column and what the cell holds: `ANVL[Price]=84.00`."""
    return f"{row['Symbol']}[{column}]={row[column]}"


def number(cell: str) -> float | None:
    try:
        value = float(cell)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def peer_rows(subject: Row, rows: list[Row]) -> list[Row]:
    """The other companies of a sector. One with several share classes counts once."""
    by_issuer = {_issuer(subject): subject}
    for row in rows:
        if row["Sector"] and row["Sector"] == subject["Sector"]:
            by_issuer.setdefault(_issuer(row), row)
    return [row for row in by_issuer.values() if row is not subject]


def _issuer(row: Row) -> str:
    return _SHARE_CLASS.sub("", row["Name"]) or row["Symbol"]


class Company:
    """One row, which remembers the columns that were read."""

    def __init__(self, row: Row) -> None:
        self.row = row
        self.name = row["Name"] or row["Symbol"]
        self._read = {"Name"}

    def text(self, column: str) -> str:
        self._read.add(column)
        return self.row[column]

    def figure(self, column: str) -> float | None:
        """The number in a cell, or None where it holds none."""
        return number(self.text(column))

    def positive(self, column: str) -> float | None:
        """A figure that means nothing at or below zero, such as a price or a multiple."""
        figure = self.figure(column)
        return figure if figure is not None and figure > 0 else None

    def revenue(self) -> float | None:
        """The table has no revenue, but its market cap and price/sales imply one."""
        market_cap, price_to_sales = self.positive("Market Cap"), self.positive("Price/Sales")
        return market_cap / price_to_sales if market_cap and price_to_sales else None

    def evidence_ids(self) -> list[str]:
        return [evidence_id(self.row, column) for column in sorted(self._read)]


class Table:
    """The company under study and its peers, from an input of `symbol` and `rows`."""

    def __init__(self, job: Job) -> None:
        symbol, rows = job.input["symbol"], job.input["rows"]
        self.rows: dict[str, Row] = {row["Symbol"]: row for row in rows}
        if symbol not in self.rows:
            raise Failure(f"no row has the symbol {symbol!r}", "dependency_failure")
        self.subject = Company(self.rows[symbol])
        self.peers = [Company(row) for row in peer_rows(self.subject.row, rows)]

    def report(self, topic: str, summary: str, findings: list[str]) -> Report:
        """A report that cites every cell read so far."""
        return Report(
            title=f"{topic}: {self.subject.name}",
            summary=summary,
            findings=findings,
            evidence_ids=[id for row in (self.subject, *self.peers) for id in row.evidence_ids()],
        )
