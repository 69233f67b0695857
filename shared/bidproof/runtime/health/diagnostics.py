"""What every service tells an admin about itself."""

import asyncio
import re
import time
from datetime import UTC, datetime

from bidproof.errors import NotFound, Unavailable
from bidproof.protocol import subjects
from bidproof.protocol.admin import Ailment, Condition, SetAsideMessage
from bidproof.protocol.replies import Done
from bidproof.runtime.core.engine import PeerMessage, PrincipalCommand
from bidproof.runtime.core.messages import StuckAttempts
from bidproof.runtime.core.step import Request, S
from bidproof.runtime.definition import Reader, Service
from bidproof.runtime.health.metrics import Vitals

_LATE_SECONDS = 10
_FLUSH_POLLS = 15
_FLUSH_POLL_SECONDS = 0.1
_OLDEST = "SELECT id, at, source, reason FROM set_aside ORDER BY at LIMIT 100"
_BETWEEN_SERVICES = """
SELECT id, reason, substring(body FOR 100) FROM set_aside WHERE starts_with(source, $1)
ORDER BY at DESC LIMIT 1000
"""
# Read from its bytes, since parsing the message may be the very step that fails.
_ATTEMPT = re.compile(rb'\w+ {(?:"order":{)?"number":(\d+),"attempt":(\d+)')


async def condition(reader: Reader[S], vitals: Vitals, of_standbys: list[str]) -> Condition:
    name, now = vitals.service, time.time()
    ailments = [
        Ailment(problem=problem, remedy="check that server, and this service's log")
        for problem in vitals.problems()
    ]
    remedy = "give all its replicas the same release and database, and see that standby's log"
    ailments += [
        Ailment(problem=f"a standby answers no queries: {problem}", remedy=remedy)
        for problem in of_standbys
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


async def as_it_came(
    reader: Reader[S], service: Service[S], id: str
) -> PrincipalCommand | PeerMessage:
    rows = await reader.fetch("SELECT source, body, signature FROM set_aside WHERE id = $1", id)
    if not rows:
        raise NotFound(f"the {service.name} has set no message {id} aside")
    source, body, signature = rows[0]
    _, _, direction, *_, name, verb = source.split(".")
    if direction == "internal":
        return PeerMessage(verb, 0, body)
    command = service.rules.commands[verb]
    request = Request(reader.state.principals[name], command.model.from_json(body), body, signature)
    if command.prepare:
        request.prepared = await command.prepare(reader, request)
    return PrincipalCommand(verb, request, reply_to="")


async def flush(reader: Reader[S], before: float) -> Done:
    """Drop the messages that were set aside before a time, and see those in the outbox off."""
    await reader.fetch("DELETE FROM set_aside WHERE at < $1", before)
    waiting = list(reader.state.links.outbox)
    for _ in range(_FLUSH_POLLS):
        if not await reader.fetch("SELECT 1 FROM outbox WHERE key = ANY($1) LIMIT 1", waiting):
            return Done()
        await asyncio.sleep(_FLUSH_POLL_SECONDS)
    raise Unavailable("messages between the services are still on their way")


async def stuck_attempts(reader: Reader[S], service: str) -> StuckAttempts:
    reasons = []
    for id, reason, start in await reader.fetch(_BETWEEN_SERVICES, subjects.internal("")):
        if about := _ATTEMPT.match(start):
            why = (
                f"the {service} failed on it, with {reason.partition(' ')[0]}. Cancel it, or see "
                f"`bidproof set-aside` and replay {id} once the cause is mended"
            )
            reasons.append((int(about[1]), int(about[2]), why))
    return StuckAttempts(reasons=reasons)
