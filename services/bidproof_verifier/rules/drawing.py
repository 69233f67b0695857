"""The draw: verifiers are chosen by chance, once the result is in, and never for being free."""

from itertools import islice

from bidproof.runtime.hiring import assignment
from bidproof.runtime.leases import Lease
from bidproof.runtime.roster import Seller
from bidproof.runtime.rules import Step
from bidproof.work import Verification
from bidproof_verifier.rules.court import Case, Court, Seat

MAX_RETRIES = 3
# How long a task waits for a busy verifier before another is drawn, if there is another.
_PATIENCE_LEASES = 3
_LOOK_AHEAD = 2000


def candidates(court: Court, case: Case) -> dict[str, list[Seller]]:
    """Who could still be drawn, by owner. An owner that failed comes after all that have not."""
    free = dict(court.panel(case.order))
    for owner in (*case.answers, *case.seats):
        free.pop(owner, None)
    # An agent that was moved to another owner has still answered.
    for answer in case.answers.values():
        free.pop(court.principals[answer.agent].owner, None)
    if not case.failures or not free:
        return free
    fewest = min(min(case.failures.get(owner, 0) for owner in free), MAX_RETRIES)
    return {owner: free[owner] for owner in free if case.failures.get(owner, 0) == fewest}


def draw(court: Court, step: Step, case: Case) -> bool:
    """Seat one more verifier. Owners are drawn first, so more names buy no more chances."""
    free = candidates(court, case)
    if not free:
        return False
    owner = step.random.choice(list(free))
    agent = step.random.choice(free[owner]).name
    pause = court.tuning.backoff_seconds * case.failures.get(owner, 0)
    case.seats[owner] = Seat(agent, owner, step.now, not_before=step.now + pause)
    court.summoned[agent][case.number] = case
    return True


def ask_summoned(court: Court, step: Step) -> None:
    """Send each agent as many of its verifications as it has room for."""
    for agent, cases in list(court.summoned.items()):
        full: set[str] = set()
        presence = court.roster.online.get(agent)
        offered = len(presence.offer.capabilities) if presence else 0
        for case in list(islice(cases.values(), _LOOK_AHEAD)):
            capability = case.order.brief.capability
            seller = court.roster.sellers(capability).get(agent)
            if seller is None or court.leases.room(seller) <= 0:
                full.add(capability)
                if len(full) >= offered:
                    break
            elif (
                seat := case.seat_of(agent)
            ).owner == seller.owner and step.now >= seat.not_before:
                del cases[case.number]
                price = seller.quote.price
                seat.lease = court.leases.grant(case.order, step.new_id(), seller, price, step.now)
                tell_verification(court, step, seat.lease)
        if not cases:
            del court.summoned[agent]


def replace_absent(court: Court, step: Step) -> None:
    """Draw again for agents that have left, or are too busy to begin."""
    too_long_ago = step.now - _PATIENCE_LEASES * court.tuning.lease_seconds
    for agent, cases in list(court.summoned.items()):
        for case in list(cases.values()):
            seat = case.seat_of(agent)
            present = any(s.name == agent for s in court.panel(case.order).get(seat.owner, ()))
            if not present or (seat.drawn_at < too_long_ago and draw(court, step, case)):
                court.unseat(case, seat.owner)


def tell_verification(court: Court, step: Step, lease: Lease) -> None:
    order = court.cases[lease.task].order
    request = Verification(method=order.verify.method, **assignment(court, order, lease))
    step.tell(lease.agent, "verification", request)
