"""Submissions with what they have used, and accounts."""

from typing import Any

from bidproof.errors import NotFound
from bidproof.protocol import requests
from bidproof.protocol.batch_state import state_of
from bidproof.protocol.money import BILLION
from bidproof.protocol.submissions import SubmissionView
from bidproof.protocol.views import Account
from bidproof.runtime.core.step import Request
from bidproof.runtime.definition import Reader, RowReader
from bidproof_ledger.queries.agent_shares import shares
from bidproof_ledger.queries.lookup import submission_row
from bidproof_ledger.queries.row_tally import tally_rows
from bidproof_ledger.rows.submissions import Submission, submission_key
from bidproof_ledger.rules.money import claims
from bidproof_ledger.rules.money.limits import obstacle, rounds_allowed
from bidproof_ledger.sql.reads import SQL
from bidproof_ledger.state import LedgerState, meanings

_SUBMISSIONS_PER_PAGE = 100


async def submission(
    reader: Reader[LedgerState], request: Request[requests.OneSubmission]
) -> SubmissionView:
    name = request.body.submission
    if not (row := await submission_row(reader, meanings(request.sender, name))):
        raise NotFound(f"there is no submission {name!r}")
    return (await _views(reader, [row]))[0]


async def submissions(
    reader: Reader[LedgerState], request: Request[requests.ListSubmissions]
) -> requests.SubmissionPage:
    asked, after = request.body, request.body.after or ""
    if asked.everyone and request.sender.role == "admin":
        after = submission_key(asked.after_requester, after) if asked.after_requester else ""
        rows = await reader.fetch(SQL["everyones_submissions_after"], after, _SUBMISSIONS_PER_PAGE)
    else:
        page = (request.sender.name, after, _SUBMISSIONS_PER_PAGE)
        rows = await reader.fetch(SQL["submissions_after"], *page)
    return requests.SubmissionPage(submissions=await _views(reader, rows))


async def accounts(
    reader: RowReader, request: Request[requests.ListAccounts]
) -> requests.AccountList:
    owner = None if request.sender.role == "admin" else request.sender.owner
    rows = await reader.fetch(SQL["accounts_of"], owner)
    return requests.AccountList(accounts=[Account(**row) for row in rows])


def held_back(state: LedgerState, lane_key: str) -> str | None:
    """The pause or limit, if any, that keeps a lane's backlog out of the market."""
    if (lane := state.lanes.get(lane_key)) and lane.backlog:
        rounds, reason = rounds_allowed(state.submissions[lane.submission], lane)
        return reason if rounds < 1 else None
    return None


def out_of_budget(state: LedgerState, number: int) -> str | None:
    """The limit, if any, that keeps a task's checks from going on."""
    task = state.wanting.get(number)
    return obstacle(state.submission_of(task), *task.wanted) if task and task.wanted else None


async def _views(reader: Reader[LedgerState], rows: list[Any]) -> list[SubmissionView]:
    # Before the next wait, since why it has stopped is known only while its row is current.
    stored = [
        Submission.with_shares(reader.storage.fields("submissions", row), row["shares"])
        for row in rows
    ]
    views = [view_of(reader.state, s, row["changing"]) for s, row in zip(stored, rows, strict=True)]
    found = await reader.fetch(SQL["outlines"], [each.key for each in stored])
    outlines = {outline["key"]: outline for outline in found}
    whole = []
    for each, view in zip(stored, views, strict=True):
        outline = outlines[each.key]
        more = {name: outline[name] for name in ("capability", "created_at")}
        more["rows"] = await tally_rows(reader, each, outline)
        state, reason = state_of(view.model_copy(update=more))
        whole.append(view.model_copy(update=more | {"state": state, "state_reason": reason}))
    return whole


def view_of(state: LedgerState, stored: Submission, changing: bool) -> SubmissionView:
    tokens, spend = claims.tokens(stored), claims.spend(stored)
    return SubmissionView(
        name=stored.name,
        requester=stored.requester,
        counts={status: count for status, count in stored.counts.items() if count},
        child_counts={status: count for status, count in stored.child_counts.items() if count},
        limits=stored.limits,
        spent=stored.spent,
        reserved=stored.reserved_credits,
        reserved_for_disputes=stored.dispute_credits,
        wasted=stored.wasted,
        runs=stored.runs,
        reused=stored.reused,
        tokens=tokens.believed,
        doubted_tokens=tokens.doubted,
        spend=spend.believed / BILLION if spend.large else None,
        doubted_spend=spend.doubted / BILLION,
        tried=stored.sampled,
        # Audits may still be on their way to opening, and corrections to their dependants.
        audits=max(
            stored.audits,
            state.submissions.get(stored.key, stored).audits,
            sum(key.endswith(f"/{stored.requester}") for key in state.suspicions)
            + len(state.corrections),
        ),
        paused=stored.paused is not None,
        stopped=_stopped(state, stored),
        changing=changing,
        agents=shares(state, stored),
    )


def _stopped(state: LedgerState, stored: Submission) -> str | None:
    if state.submissions.get(stored.key) != stored:
        return None  # it has nothing waiting, or is changing at this very moment
    wanting = (t.number for t in state.wanting.values() if state.submission_of(t).key == stored.key)
    starving = [reason for number in wanting if (reason := out_of_budget(state, number))]
    if stored.rounds_open > len(starving):
        return None
    if starving:
        return stored.paused or starving[0]
    lanes = (lane.key for lane in state.lanes.values() if lane.submission == stored.key)
    return next(filter(None, (held_back(state, lane) for lane in lanes)), None)
