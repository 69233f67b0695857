"""An agent that values one company from its row in a table.

bidproof run companies.csv --capability valuation --agents examples/valuation.py
"""

from bidproof import Agent, Job

agent = Agent()


@agent.handler("valuation", price=1)
def valuation(job: Job) -> dict[str, str | float | None]:
    row = job.input
    revenue = ratio(row["Market Cap"], row["Price/Sales"], digits=0)
    return {
        "symbol": row["Symbol"],
        "earnings_yield": ratio(row["Earnings/Share"], row["Price"]),
        "revenue": revenue,
        "ebitda_margin": ratio(row["EBITDA"], revenue),
    }


def ratio(top: str | float | None, bottom: str | float | None, digits: int = 4) -> float | None:
    """A blank cell gives no figure, which is an answer too."""
    if top is None or top == "" or not bottom or float(bottom) == 0:
        return None
    return round(float(top) / float(bottom), digits)
