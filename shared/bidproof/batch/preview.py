"""What starting a batch would do. Finding that out changes nothing and spends nothing."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

from bidproof.batch import remarks
from bidproof.batch.batch import Batch
from bidproof.batch.bill import limits_of
from bidproof.batch.columns import check_columns
from bidproof.batch.current_results import find_submission
from bidproof.batch.matching import Matcher
from bidproof.batch.offers import Offers
from bidproof.batch.reporter import Reporter
from bidproof.batch.submission import is_whole_submission, settle_submission
from bidproof.client.client import Client
from bidproof.common.text import counted, json_line, shortened
from bidproof.protocol.submissions import SubmissionView
from bidproof.protocol.tasks import Verify
from bidproof.protocol.views import CapabilityView

_SHOWN_ROWS = 5
_SHOWN_COLUMNS = 12
_CELL_CHARS = 120


@dataclass(frozen=True)
class Preview:
    submission: str
    rows: int
    to_do: int
    # The first rows as they were read, cut to a size that can be shown.
    columns: list[str]
    more_columns: int
    cells: list[list[str]]
    agents: dict[str, CapabilityView]
    # What is new, and what is reused.
    lines: list[str]
    cost: str
    warnings: list[str]


async def preview_of(client: Client, batch: Batch) -> Preview:
    """For a batch whose rows all have the same terms."""
    terms = batch.demands[0]
    offers = await Offers.ask(client, [terms.capability], None)
    if columns := batch.columns.get(terms.capability):
        check_columns(columns, offers.input_fields(terms))
    with Reporter().meter("compared") as meter:
        matches = await Matcher(client, batch, offers).match(meter)
    await settle_submission(client, batch, matches)
    agents, to_do = offers.of(terms.capability, terms.pool), matches.new + matches.again.total()
    least = _least_credits(agents, terms.verify)
    earlier = await find_submission(client, batch.submission)
    warnings = await _changes_to(earlier, client, batch) if earlier else []
    if to_do and len(agents) < (needed := _agents_needed(terms.verify)):
        warnings.append(
            f"this check takes {counted(needed, 'agent')}, and {len(agents):,} can do the work "
            "now, so rows would wait for more"
        )
    budget = batch.plan.limits.get("budget", earlier.limits.budget if earlier else None)
    used = earlier.spent + earlier.reserved if earlier else 0
    if budget is not None and least and to_do and used + to_do * least > budget:
        warnings.append(f"a budget of {counted(budget, 'credit')} would stop it before the end")
    inputs = [entry.fields["input"] for entry in islice(next(batch.entries()), _SHOWN_ROWS)]
    records = [each if isinstance(each, dict) else {"input": each} for each in inputs]
    names = list(dict.fromkeys(name for record in records for name in record))
    shown = names[:_SHOWN_COLUMNS]
    return Preview(
        submission=batch.submission,
        rows=batch.rows,
        to_do=to_do,
        columns=list(map(_cell, shown)),
        more_columns=len(names) - len(shown),
        cells=[[_cell(record.get(name, "")) for name in shown] for record in records],
        agents=agents,
        lines=remarks.what_will_be_done(batch, matches),
        cost=_cost(agents, terms.verify, to_do),
        warnings=warnings,
    )


async def _changes_to(earlier: SubmissionView, client: Client, batch: Batch) -> list[str]:
    warnings, gone = [], 0
    if is_whole_submission(batch):
        async for page in client.rows.listed(batch.submission):
            gone += len(batch.spool.unmatched(page.ids))
    if gone:
        warnings.append(
            f"this file takes the place of an earlier one in {earlier.name}, from which "
            f"{counted(gone, 'task')} would be set aside"
        )
    kept = earlier.limits.model_copy(update=dict.fromkeys(batch.plan.limits))
    if limits := limits_of(earlier.model_copy(update={"limits": kept})):
        warnings.append(f"the batch keeps its limits of {', '.join(limits)}")
    if earlier.paused:
        warnings.append(f"{earlier.name} is paused, and stays so until you resume it")
    return warnings


def _agents_needed(verify: Verify) -> int:
    return 1 + (verify.min_verifiers if verify.checks else 0)


def _prices(agents: dict[str, CapabilityView]) -> tuple[list[int], list[int]]:
    offers = agents.values()
    return (
        sorted(offer.price for offer in offers if offer.price is not None),
        sorted(offer.review_price for offer in offers if offer.review_price is not None),
    )


def _row_credits(work: list[int], reviews: list[int], verify: Verify) -> int | None:
    """Going by the first of these prices. Each run of a row is another agent's."""
    if not work or (verify.reviews and not reviews):
        return None
    runs = 1 + verify.min_verifiers * verify.recomputes
    checks = verify.min_verifiers * verify.reviews
    return sum((work + work[-1:] * runs)[:runs]) + sum((reviews + reviews[-1:] * checks)[:checks])


def _least_credits(agents: dict[str, CapabilityView], verify: Verify) -> int | None:
    return _row_credits(*_prices(agents), verify)


def _cost(agents: dict[str, CapabilityView], verify: Verify, rows: int) -> str:
    if not rows:
        return "no row needs new work"
    work, reviews = _prices(agents)
    least = _row_credits(work, reviews, verify)
    most = _row_credits(work[::-1], reviews[::-1], verify)
    runs = counted(rows * (1 + verify.checks), "run")
    if least is None or most is None:
        return f"about {runs}. No agent has named a price for all of that"
    span = f"{rows * least:,} to " * (least < most) + counted(rows * most, "credit")
    if verify.confidence:
        return f"about {span} and {runs}: less for agents that have earned trust, more for new ones"
    return f"about {span} and {runs}" + ", and more where agents disagree" * bool(verify.checks)


def _cell(value: Any) -> str:
    return shortened(value if isinstance(value, str) else json_line(value), _CELL_CHARS)
