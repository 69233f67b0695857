"""A company's valuation and margin, against the median of its peers."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from bidproof import Job, Report
from diligence.table import Company, Table
from diligence.wording import counted, dollars, listed

COLUMNS = ("Price/Earnings", "Earnings/Share", "Market Cap", "EBITDA", "Price/Sales")

# Interest, tax and depreciation normally leave earnings well below EBITDA.
_UNUSUAL_EARNINGS_TO_EBITDA = 0.9
_FEWEST_PEERS_FOR_A_BENCHMARK = 3


def _price_to_earnings(company: Company) -> float | None:
    return None if _loss_per_share(company) else company.positive("Price/Earnings")


def _loss_per_share(company: Company) -> float | None:
    earnings = company.figure("Earnings/Share")
    return -earnings if earnings is not None and earnings < 0 else None


def _market_cap_to_ebitda(company: Company) -> float | None:
    market_cap, ebitda = company.positive("Market Cap"), company.positive("EBITDA")
    return market_cap / ebitda if market_cap and ebitda else None


def _ebitda_margin(company: Company) -> float | None:
    ebitda, revenue = company.figure("EBITDA"), company.revenue()
    return ebitda / revenue if ebitda is not None and revenue else None


@dataclass(frozen=True)
class Measure:
    name: str
    of: Callable[[Company], float | None]
    spelling: str


MULTIPLES = (
    Measure("Price/earnings", _price_to_earnings, ".1f"),
    Measure("Price/sales", lambda company: company.positive("Price/Sales"), ".2f"),
    Measure("Market cap/EBITDA", _market_cap_to_ebitda, ".1f"),
)
MARGIN = Measure("EBITDA margin", _ebitda_margin, ".1%")


def financial_analysis(job: Job) -> Report:
    table = Table(job)
    findings = [_compare(measure, table) for measure in (*MULTIPLES, MARGIN)]
    return table.report("Financial analysis", _summary(table), findings + _cautions(table))


def _peer_values(measure: Measure, table: Table) -> dict[Company, float]:
    return {peer: value for peer in table.peers if (value := measure.of(peer)) is not None}


def _compare(measure: Measure, table: Table) -> str:
    value, peers = measure.of(table.subject), _peer_values(measure, table)
    if value is None:
        return f"{measure.name} cannot be stated: a figure behind it is missing or not positive."
    stated = f"{measure.name} is {value:{measure.spelling}}"
    if not peers:
        return f"{stated}, with no peer figure to compare."
    benchmark = f"{median(peers.values()):{measure.spelling}}"
    if len(peers) == 1:
        return f"{stated}, against {benchmark} for {next(iter(peers)).name}."
    return f"{stated}, against a median of {benchmark} for {len(peers)} peers."


def _gap(measure: Measure, table: Table) -> float | None:
    """How far the company is above the median of its peers."""
    value, peers = measure.of(table.subject), _peer_values(measure, table)
    return value - median(peers.values()) if value is not None and peers else None


def _summary(table: Table) -> str:
    peers = "its only peer" if len(table.peers) == 1 else "its peers"
    gaps = [gap for measure in MULTIPLES if (gap := _gap(measure, table)) is not None]
    dearer, cheaper = sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)
    multiples = counted(len(gaps), "multiple")
    if not gaps:
        valuation = "Its valuation cannot be compared with any peer's"
    elif dearer > cheaper:
        valuation = f"It is valued above {peers} on {dearer} of {multiples}"
    elif cheaper > dearer:
        valuation = f"It is valued below {peers} on {cheaper} of {multiples}"
    else:
        valuation = f"Its multiples put it neither clearly above nor below {peers}"

    margin_gap = _gap(MARGIN, table)
    if margin_gap is None:
        return f"{valuation}."
    side = "lower" if margin_gap < 0 else "higher"
    return f"{valuation}, with an EBITDA margin {abs(margin_gap) * 100:.1f} points {side}."


def _cautions(table: Table) -> list[str]:
    cautions = []
    if loss := _loss_per_share(table.subject):
        cautions.append(f"It lost {dollars(loss)} a share, so no multiple of earnings applies.")
    if unusual := [row.name for row in (table.subject, *table.peers) if _earnings_unusual(row)]:
        cautions.append(
            f"Earnings are over {_UNUSUAL_EARNINGS_TO_EBITDA:.0%} of EBITDA at {listed(unusual)}, "
            "which suggests gains outside operations that make price/earnings look low."
        )
    if 0 < len(table.peers) < _FEWEST_PEERS_FOR_A_BENCHMARK:
        cautions.append(f"With {counted(len(table.peers), 'peer')}, the benchmark is weak.")
    return cautions


def _earnings_unusual(company: Company) -> bool:
    on_earnings, on_ebitda = _price_to_earnings(company), _market_cap_to_ebitda(company)
    if not on_earnings or not on_ebitda:
        return False
    return on_ebitda / on_earnings > _UNUSUAL_EARNINGS_TO_EBITDA
