"""Who a company's peers are, its share of their revenue, and how concentrated they are."""

from bidproof import Job, Report
from diligence.table import Company, Table
from diligence.wording import dollars, listed

COLUMNS = ("Market Cap", "Price/Sales")
_PEERS_NAMED = 3


def market_research(job: Job) -> Report:
    table = Table(job)
    subject = table.subject
    sector = subject.text("Sector") or "its sector"
    revenues = _largest_first([subject, *table.peers])
    findings = [_size(subject), *_peers(table.peers, revenues)]

    if subject not in revenues:
        summary = f"The table lacks the figures to place {subject.name} within {sector}."
    elif len(revenues) == 1:
        summary = (
            f"{subject.name} has about {dollars(revenues[subject])} of revenue, "
            f"and no peer in {sector} to measure it against."
        )
    else:
        total = sum(revenues.values())
        summary = (
            f"{subject.name} has about {dollars(revenues[subject])} of revenue and ranks "
            f"{list(revenues).index(subject) + 1} of {len(revenues)} in {sector}."
        )
        findings.append(
            f"It has {revenues[subject] / total:.1%} of the group's {dollars(total)} of revenue. "
            "Companies outside the table are not counted, so its true market share may be lower."
        )
    if len(revenues) > 1:
        findings.append(_concentration(list(revenues.values())))
    return table.report("Market research", summary, findings)


def _largest_first(companies: list[Company]) -> dict[Company, float]:
    revenues = {company: revenue for company in companies if (revenue := company.revenue())}
    return dict(sorted(revenues.items(), key=lambda pair: -pair[1]))


def _size(company: Company) -> str:
    revenue, market_cap = company.revenue(), company.positive("Market Cap")
    if not revenue or not market_cap:
        return "Revenue is unknown: implying it takes both a market cap and a price/sales ratio."
    return (
        f"A market cap of {dollars(market_cap)} at {market_cap / revenue:.2f} times sales "
        f"implies {dollars(revenue)} of revenue."
    )


def _peers(peers: list[Company], revenues: dict[Company, float]) -> list[str]:
    if not peers:
        return ["It has no peer in the table, so share and concentration cannot be measured."]
    sized = [f"{peer.name} ({dollars(size)})" for peer, size in revenues.items() if peer in peers]
    unsized = [peer.name for peer in peers if peer not in revenues]
    findings = []
    if sized and len(peers) == 1:
        findings.append(
            f"Its only peer in the table is {peers[0].name}, "
            f"with {dollars(revenues[peers[0]])} of revenue."
        )
    elif sized:
        findings.append(
            f"It has {len(peers)} peers in the table, "
            f"led in revenue by {listed(sized[:_PEERS_NAMED])}."
        )
    if unsized:
        findings.append(f"Peers left out for lack of figures: {listed(unsized)}.")
    return findings


def _concentration(revenues: list[float]) -> str:
    index = sum((revenue / sum(revenues)) ** 2 for revenue in revenues)
    return (
        f"The group is as concentrated as {1 / index:.1f} companies of equal size "
        f"(Herfindahl-Hirschman index {index * 10_000:,.0f})."
    )
