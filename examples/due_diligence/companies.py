"""Reads a table of companies as a spreadsheet may have saved it, and respells its numbers."""

import re
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import Any

from diligence.table import FIGURES, LABELS, Row, number
from diligence.wording import listed

from bidproof import Invalid
from bidproof.sheets.formats import open_rows
from bidproof.sheets.rows import Hints

# A mark that groups thousands has exactly three digits after it, so any other is a decimal mark.
_DECIMAL_MARK = re.compile(r"\d([.,])(?!\d{3}\b)\d")


def read_companies(path: Path) -> list[Row]:
    try:
        with open_rows(str(path), Hints()) as contents:
            rows = [_cells(row.value) for row in contents.rows]
        _check_symbols(rows)
    except Invalid as error:
        raise Invalid(f"{path}: {error}") from None
    marks = _DECIMAL_MARK.findall(" ".join(row[column] for row in rows for column in FIGURES))
    decimal_comma = marks.count(",") > marks.count(".")
    return [
        row | {column: _respelled(row[column], decimal_comma) for column in FIGURES} for row in rows
    ]


def _cells(row: Any) -> dict[str, str]:
    columns = LABELS + FIGURES
    if missing := [column for column in columns if not isinstance(row, dict) or column not in row]:
        raise Invalid(f"the table has no column for {listed(missing)}")
    return {column: "" if row[column] is None else str(row[column]).strip() for column in columns}


def _check_symbols(rows: list[dict[str, str]]) -> None:
    """Evidence names a row by its symbol, so each row needs its own."""
    if not rows:
        raise Invalid("the table has no companies")
    for symbol, count in Counter(row["Symbol"].upper() for row in rows).items():
        if not symbol:
            raise Invalid("a row has no symbol")
        if count > 1:
            raise Invalid(f"{count} rows have the symbol {symbol}; keep one")


def _respelled(cell: str, decimal_comma: bool) -> str:
    """`1.234,5`, `$1,234.5` or `1.8%` as Python reads a number. Other text stays as it is."""
    plain = re.sub(r"[\s$%]", "", cell)
    grouping, decimal = ".," if decimal_comma else ",."
    plain = re.sub(rf"[{grouping}](?=\d{{3}}\b)", "", plain).replace(decimal, ".")
    if number(plain) is None:
        return cell
    return str(Decimal(plain) / 100) if cell.endswith("%") else plain
