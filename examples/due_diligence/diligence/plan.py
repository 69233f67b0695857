"""The five tasks of one due diligence, each with only the rows and columns that it needs."""

from collections.abc import Iterable
from difflib import get_close_matches

from bidproof import NotFound, Task
from diligence import finance, market, risk
from diligence.needs import RESEARCH
from diligence.table import FIGURES, LABELS, Row, peer_rows


def plan(rows: list[Row], symbol: str) -> list[Task]:
    """The tasks in the order of their needs. The last is the goal, and the parent of the rest."""
    subject = find_company(rows, symbol)
    symbol, name = subject["Symbol"], subject["Name"] or subject["Symbol"]
    peers = peer_rows(subject, rows)
    research = [f"{symbol}:{capability}" for capability in RESEARCH]

    goal = Task(
        id=f"{symbol}:executive_synthesis",
        capability="executive_synthesis",
        input={"symbol": symbol, "name": name},
        needs=[*research, f"{symbol}:evidence_verification"],
        objective=f"Report on {name} ({symbol}) from figures that can be traced to the table",
    )

    def step(
        capability: str,
        objective: str,
        excerpt: list[Row],
        needs: Iterable[str] = (),
    ) -> Task:
        return Task(
            id=f"{symbol}:{capability}",
            capability=capability,
            input={"symbol": symbol, "rows": excerpt},
            needs=list(needs),
            parent=goal.id,
            objective=objective,
        )

    return [
        step(
            "market_research",
            f"Place {name} among its peers",
            _excerpt([subject, *peers], market.COLUMNS),
        ),
        step(
            "financial_analysis",
            f"Compare the valuation and margin of {name} with its peers'",
            _excerpt([subject, *peers], finance.COLUMNS),
        ),
        step(
            "operating_risk",
            f"Find the warnings in the figures of {name}",
            _excerpt([subject], risk.COLUMNS),
        ),
        step(
            "evidence_verification",
            "Check each cited figure against the table",
            _excerpt([subject], FIGURES) + _excerpt(peers, market.COLUMNS + finance.COLUMNS),
            needs=research,
        ),
        goal,
    ]


def find_company(rows: list[Row], symbol: str) -> Row:
    wanted = symbol.strip().upper()
    by_symbol = {row["Symbol"].upper(): row for row in rows}
    if wanted in by_symbol:
        return by_symbol[wanted]
    similar = [row for row in rows if row["Name"].upper().startswith(wanted)] or [
        by_symbol[close] for close in get_close_matches(wanted, by_symbol)
    ]
    examples = ", ".join(f"{row['Symbol']} ({row['Name']})" for row in (similar or rows)[:3])
    raise NotFound(f"no company in the table has the symbol {symbol!r}. Try {examples}")


def _excerpt(rows: list[Row], columns: tuple[str, ...]) -> list[Row]:
    return [{column: row[column] for column in LABELS + columns} for row in rows]
