"""What a company's own row warns of: its price range, its drawdown, and figures that it lacks."""

from bidproof import Job, Report
from diligence.table import FIGURES, Company, Table
from diligence.wording import counted, dollars, listed

COLUMNS = FIGURES

_DEEP_DRAWDOWN = 0.2

# Each warning's name, for the summary, and its finding.
Warnings = dict[str, str]


def operating_risk(job: Job) -> Report:
    table = Table(job)
    company = table.subject
    warnings = _warnings(company)
    findings = [_price_range(company), *warnings.values()]
    if "missing figures" not in warnings:
        findings.append("No figure that this review relies on is missing.")
    if company.figure("Dividend Yield") is None:
        findings.append("No dividend yield is given: it pays none, or the figure is missing.")
    return table.report("Operating risk", _summary(company, warnings), findings)


def _drawdown(company: Company) -> float | None:
    price, high = company.positive("Price"), company.positive("52 Week High")
    return max(1 - price / high, 0) if price and high else None


def _price_range(company: Company) -> str:
    price, low, high = map(company.positive, ("Price", "52 Week Low", "52 Week High"))
    if not price or not low or not high:
        return "The price range cannot be stated without a price and its 52-week low and high."
    span = f"its 52-week range of {dollars(low)} to {dollars(high)}"
    if not low <= price <= high or low == high:
        return f"A price of {dollars(price)} does not fit {span}: one of the three may be stale."
    return (
        f"At {dollars(price)} the share is {(price - low) / (high - low):.0%} of the way up "
        f"{span}. The high is {high / low - 1:.0%} above the low."
    )


def _warnings(company: Company) -> Warnings:
    price, earnings = company.positive("Price"), company.figure("Earnings/Share")
    dividend_yield = company.positive("Dividend Yield")
    warnings = {}
    if (drawdown := _drawdown(company)) and drawdown >= _DEEP_DRAWDOWN:
        warnings["a deep drawdown"] = (
            f"The share must rise {drawdown / (1 - drawdown):.0%} to regain its high."
        )
    if earnings is not None and earnings < 0:
        warnings["a loss"] = f"It lost {dollars(-earnings)} a share."
    if (ebitda := company.figure("EBITDA")) and ebitda < 0:
        warnings["negative EBITDA"] = f"Operations lost {dollars(-ebitda)} before depreciation."
    if (price_to_book := company.figure("Price/Book")) and price_to_book < 0:
        warnings["negative equity"] = "Its liabilities exceed the book value of its assets."
    if price and dividend_yield and earnings is not None and price * dividend_yield > earnings:
        warnings["an uncovered dividend"] = (
            f"Earnings do not cover its dividend of {dollars(price * dividend_yield)} a share."
        )
    if missing := _missing(company):
        warnings["missing figures"] = f"The table has no figure for {listed(missing)}."
    return warnings


def _missing(company: Company) -> list[str]:
    # A blank is the right entry for a dividend that is not paid, or for a multiple of a loss.
    may_be_blank = {"Dividend Yield"}
    if (company.figure("Earnings/Share") or 0) < 0:
        may_be_blank.add("Price/Earnings")
    blank = [column for column in FIGURES if company.figure(column) is None]
    return [column for column in blank if column not in may_be_blank]


def _summary(company: Company, warnings: Warnings) -> str:
    drawdown = _drawdown(company)
    if drawdown is None:
        price = "Its drawdown is unknown"
    elif drawdown == 0:
        price = "The share is at its 52-week high"
    else:
        price = f"The share is {drawdown:.1%} below its 52-week high"
    if not warnings:
        return f"{price}, and its figures raise no warning."
    return (
        f"{price}, and its figures raise {counted(len(warnings), 'warning')}: {listed(warnings)}."
    )
