"""Asks the ledger about a task, before a command that names one takes its turn."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from bidproof.decisions.requests import Bind, CreateDecision, PatchDecision
from bidproof.market.dispute_messages import WhoWorkedOn, Workers
from bidproof.runtime.core.step import Request
from bidproof.runtime.definition import Reader
from bidproof_decisions.queries import case_of
from bidproof_decisions.state import DecisionsState

_NEWCOMER_POLLS = 20
_POLL_SECONDS = 0.05


async def task_to_create_on(
    reader: Reader[DecisionsState], request: Request[CreateDecision]
) -> Workers | None:
    task = request.body.task_id
    return await _ask(reader, request.sender.name, task) if task else None


async def task_to_patch_in(
    reader: Reader[DecisionsState], request: Request[PatchDecision]
) -> Workers | None:
    task = request.body.task_id
    if task is None or request.sender.role == "agent":  # whom the rule refuses
        return None
    case = await case_of(reader, request)
    if task == case.view.task_id:  # as its author named it, which may mean nothing to this caller
        return await _ask(reader, case.requester or "", case.task or "")
    return await _ask(reader, request.sender.name, task)


async def task_to_consult_on(
    reader: Reader[DecisionsState], request: Request[Bind]
) -> Workers | None:
    case = await case_of(reader, request)
    for _ in range(_NEWCOMER_POLLS):  # word of an agent that has just enrolled may be on its way
        if request.body.consultant in reader.state.principals:
            break
        await asyncio.sleep(_POLL_SECONDS)
    return await _ask(reader, case.requester, case.task) if case.requester and case.task else None


async def _ask(reader: Reader[DecisionsState], caller: str, task: str) -> Workers:
    return await reader.ask("ledger", WhoWorkedOn(caller=caller, task=task), Workers)


PREPARATIONS: dict[
    str, Callable[[Reader[DecisionsState], Request[Any]], Awaitable[Workers | None]]
] = {
    "create_decision": task_to_create_on,
    "patch_decision": task_to_patch_in,
    "bind": task_to_consult_on,
}
