"""Relays an admin's questions about the services to each of them."""

import asyncio

from bidproof.errors import NotFound, ServiceError, Unavailable
from bidproof.protocol.admin import Ailment, Condition, Diagnose, Diagnosis, Replay
from bidproof.protocol.replies import Done
from bidproof.runtime.config import SERVICES
from bidproof.runtime.core.messages import AskCondition, ReplaySetAside
from bidproof.runtime.core.step import Request
from bidproof.runtime.definition import Reader
from bidproof_ledger.state import LedgerState


async def diagnose(reader: Reader[LedgerState], request: Request[Diagnose]) -> Diagnosis:
    return Diagnosis(services=await asyncio.gather(*(_condition(reader, s) for s in SERVICES)))


async def replay(reader: Reader[LedgerState], request: Request[Replay]) -> Done:
    if request.body.service not in SERVICES:
        raise NotFound(f"the services are {', '.join(SERVICES)}")
    return await reader.ask(request.body.service, ReplaySetAside(id=request.body.id), Done)


async def _condition(reader: Reader[LedgerState], service: str) -> Condition:
    try:
        return await reader.ask(service, AskCondition(), Condition)
    except ServiceError as error:
        failing = Ailment(problem=str(error), remedy="mend what its log names; nothing is lost")
        return Condition(service=service, ailments=[failing])
    except Unavailable:
        remedy = (
            f"start `bidproof serve {service}`; if it runs, its log and /readyz say what it lacks"
        )
        return Condition(
            service=service, ailments=[Ailment(problem="it does not answer", remedy=remedy)]
        )
