"""What each agent has had to do with a task.

A task notes it as it happens. It is listed and counted only while the task is settled, since who is
checking an open task, and how that goes, is shown to nobody.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from bidproof.market.messages import Reputation, SignedAnswer, Vote
from bidproof.protocol.tasks import CHOSEN, SETTLED
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows import AgentTotals, InvolvedTasks, involvement_key
from bidproof_ledger.rows.tasks import TYPED_WORK, TaskRecord
from bidproof_ledger.state import LedgerState


def note_answer(state: LedgerState, task: TaskRecord, answer: SignedAnswer) -> None:
    task.involved.setdefault(answer.agent, [])
    _note(state, task, answer.agent, "did" if answer.kind == "result" else "checked")


def note_rejection(state: LedgerState, task: TaskRecord, agent: str | None) -> None:
    """Of a result. One that had been accepted is `corrected`, and is not counted twice."""
    so_far = task.involved.get(agent or "", [])
    if agent and "did" in so_far and "corrected" not in so_far:
        _note(state, task, agent, "rejected")


def note_event(
    state: LedgerState, step: Step, task: TaskRecord, event: str, detail: Mapping[str, Any]
) -> None:
    if event == "rejected":
        note_rejection(state, task, detail["agent"])
    elif event == "decided" and detail["choice"] == "fail":
        for agent in task.involved:
            note_rejection(state, task, agent)
    elif event == "corrected":
        _note_correction(state, step, task, detail["superseded"]["agent"])
    elif event == "accepted":
        _note_votes(state, task, detail["votes"])
    has_author = task.status == "accepted" and not (task.work or "").startswith(TYPED_WORK)
    for agent, so_far in task.involved.items():
        if (is_author := has_author and agent == task.agent) != ("accepted" in so_far):
            _note(state, task, agent, "accepted", holds=is_author)


def tally(state: LedgerState, task: TaskRecord, change: int) -> None:
    """With +1 as a task is settled, and with -1 as it is opened again."""
    for agent, involvements in task.involved.items():
        for involvement in involvements:
            _count(state, task, agent, involvement, change)


def totals_of(state: LedgerState, agent: str, capability: str, requester: str) -> AgentTotals:
    """For changing: it is written with the batch."""
    key = f"{agent}/{capability}/{requester}"
    if totals := state.agent_totals.written.get(key):
        return totals
    totals = state.agent_totals.get(key) or AgentTotals(key, agent, capability, requester)
    return state.agent_totals.put(totals)


def _note_votes(state: LedgerState, task: TaskRecord, votes: Sequence[Vote]) -> None:
    borne_out = {task.agent, *(vote.agent for vote in votes if vote.agrees or vote.is_mostly_right)}
    for agent in {vote.agent for vote in votes} - borne_out:
        note_rejection(state, task, agent)
    if task.basis in CHOSEN:  # a recheck only put its result in doubt, and it was right
        for agent in task.involved.keys() & borne_out:
            _note(state, task, agent, "corrected", holds=False)


def _note_correction(state: LedgerState, step: Step, task: TaskRecord, agent: str) -> None:
    so_far = task.involved.get(agent, [])
    if "accepted" not in so_far:
        return  # a person had given that result
    if "did" in so_far and "rejected" not in so_far:
        withdrawal = Reputation(
            agent=agent, capability=task.capability, requester=task.requester, withdrawn=1
        )
        step.send("auctioneer", withdrawal)
    _note(state, task, agent, "corrected")


def _note(
    state: LedgerState, task: TaskRecord, agent: str, involvement: str, *, holds: bool = True
) -> None:
    so_far = task.involved[agent]
    if holds == (involvement in so_far):
        return
    if holds:
        so_far.append(involvement)
    else:
        so_far.remove(involvement)
    if task.status in SETTLED:
        _count(state, task, agent, involvement, 1 if holds else -1)


def _count(state: LedgerState, task: TaskRecord, agent: str, involvement: str, change: int) -> None:
    totals = totals_of(state, agent, task.capability, task.requester)
    setattr(totals, involvement, getattr(totals, involvement) + change)
    if change > 0 and involvement != "accepted":  # nothing is looked up by that
        key = involvement_key(totals.key, involvement, task.number)
        if key not in state.newly_involved:
            state.newly_involved[key] = state.involved_tasks.add(InvolvedTasks(key))
        state.newly_involved[key].tasks.append(task.number)
