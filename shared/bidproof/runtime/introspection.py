"""What every service tells an admin about itself."""

import time
from datetime import UTC, datetime

from bidproof.errors import NotFound
from bidproof.operations import Ailment, Condition, SetAsideMessage
from bidproof.runtime.definition import Reader, Service
from bidproof.runtime.engine import Called, Posted
from bidproof.runtime.rules import Request, S
from bidproof.runtime.vitals import Vitals

_LATE_SECONDS = 10
_OLDEST = "SELECT id, at, source, reason FROM set_aside ORDER BY at LIMIT 100"


async def condition(reader: Reader[S], vitals: Vitals) -> Condition:
    name, now = vitals.service, time.time()
    ailments = [
        Ailment(problem=problem, remedy="check that server, and this service's log")
        for problem in vitals.problems()
    ]
    parcels = reader.state.links.outbox.values()
    for peer in sorted(
        {parcel.peer for parcel in parcels if parcel.packed_at < now - _LATE_SECONDS}
    ):
        problem = f"its messages to the {peer} have waited for over {_LATE_SECONDS} s"
        ailments.append(
            Ailment(problem=problem, remedy=f"see that the {peer} runs; nothing is lost")
        )
    set_aside = [
        SetAsideMessage(**{**row, "service": name, "at": datetime.fromtimestamp(row["at"], UTC)})
        for row in await reader.fetch(_OLDEST)
    ]
    if set_aside:
        problem = f"it has set messages aside, the first for {set_aside[0].reason}"
        remedy = "`bidproof set-aside` lists them; replay them once the cause is mended"
        ailments.append(Ailment(problem=problem, remedy=remedy))
    return Condition(service=name, ailments=ailments, set_aside=set_aside)


async def as_it_came(reader: Reader[S], service: Service[S], id: str) -> Called | Posted:
    rows = await reader.fetch("SELECT source, body, signature FROM set_aside WHERE id = $1", id)
    if not rows:
        raise NotFound(f"the {service.name} has set no message {id} aside")
    source, body, signature = rows[0]
    _, _, direction, *_, name, verb = source.split(".")
    if direction == "internal":
        return Posted(verb, 0, body)
    command = service.rules.commands[verb]
    request = Request(reader.state.principals[name], command.model.from_json(body), body, signature)
    if command.prepare:
        request.prepared = await command.prepare(reader, request)
    return Called(verb, request, reply_to="")
