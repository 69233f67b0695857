"""Turns: tasks that name a campaign, and what agents report of themselves."""

from collections.abc import Iterable, Mapping

from bidproof.campaigns.plan import TurnOf, full_name
from bidproof.campaigns.requests import ReportTurn
from bidproof.errors import Conflict, Forbidden, NotFound
from bidproof.replies import Done
from bidproof.runtime.internal import SignedAnswer
from bidproof.runtime.rules import Request, Step
from bidproof_ledger.campaigns.rules import declaring
from bidproof_ledger.campaigns.rules.findings import findings_in
from bidproof_ledger.campaigns.rules.state import (
    CampaignRow,
    CampaignTask,
    FindingsRow,
    OwnTurnRow,
    own_turn_key,
)
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.records import TaskRecord


def check_lanes(
    campaigns: Mapping[str, CampaignRow], requester: str, turns: Iterable[TurnOf | None]
) -> None:
    """Refuse tasks that name a campaign or a lane that their requester has not declared."""
    for id, lane in sorted({(turn.id, turn.lane) for turn in turns if turn}):
        if not (campaign := campaigns.get(full_name(requester, id))):
            raise NotFound(f"a task names the campaign {id!r}, which does not exist; create it")
        if (lanes := campaign.plan.lanes) and all(known.lane_id != lane for known in lanes):
            raise NotFound(f"a task names the lane {lane!r}, which the campaign {id!r} lacks")


def note_task(book: Book, task: TaskRecord) -> None:
    if turn := task.terms.campaign:
        campaign = full_name(task.requester, turn.id)
        row = CampaignTask(campaign, task.number, turn.lane, turn.round, task.terms.agent)
        book.campaigns.tasks.add(row)


def note_answer(book: Book, task: TaskRecord, answer: SignedAnswer) -> None:
    """Any answer may become the result, by a later round or a correction."""
    if task.terms.campaign and answer.kind != "review":
        found = findings_in(answer.output, task.terms.verify)
        book.campaigns.findings.add(FindingsRow(task.number, answer.work, *found))


def on_report_turn(book: Book, step: Step, request: Request[ReportTurn]) -> Done:
    campaign = declaring.campaign_of(book, request)
    agent, turn = request.sender.name, request.body.turn
    if not any((lane.agent_id, lane.lane_id) == (agent, turn.lane) for lane in campaign.plan.lanes):
        raise Forbidden(f"{agent} has no lane {turn.lane!r}, and may report only its own turns")
    key = own_turn_key(campaign.name, agent, turn)
    if not (known := book.campaigns.own_turns.get(key)):
        after_task = book.counters["tasks"].value if "tasks" in book.counters else 0
        row = OwnTurnRow(key, campaign.name, agent, turn, after_task, book.count("own_turns"))
        book.campaigns.own_turns.put(row)
    elif known.turn != turn:
        raise Conflict(f"the id {turn.id!r} is taken by a turn with other content")
    return Done()
