"""Asks the services that grant leases what an agent holds at this moment."""

from bidproof.errors import Forbidden, ServiceError, Unavailable
from bidproof.market.messages import Held, WhatIsHeld
from bidproof.runtime.definition import RowReader


async def held_task(reader: RowReader, agent: str, work: str) -> tuple[int, bool]:
    """The task's number, and whether the work is a review."""
    silent: Unavailable | None = None
    for service in ("verifier", "auctioneer"):
        try:
            held = await reader.ask(service, WhatIsHeld(agent=agent, work=work), Held)
        except (Unavailable, ServiceError) as error:
            silent = Unavailable(str(error))  # an agent waits for the market, whatever ails it
            continue
        if held.number is not None:
            return held.number, held.reviewing
    raise silent or Forbidden(f"{agent} does not hold {work}", reason="not_held", about=work)
