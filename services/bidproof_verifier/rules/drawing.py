"""The draw: verifiers are chosen by chance and reputation, once the result is in."""

from itertools import islice

from bidproof.runtime.hiring import tell_work
from bidproof.runtime.internal import Shown
from bidproof.runtime.leases import Lease
from bidproof.runtime.roster import Seller
from bidproof.runtime.rules import Step
from bidproof.work import Verification
from bidproof_verifier.rules.court import Case, Court, Seat
from bidproof_verifier.rules.funding import begin_run, is_funded
from bidproof_verifier.rules.labels import witness_of
from bidproof_verifier.rules.votes import recomputations

MAX_RETRIES = 3
# How long a task waits for a busy verifier before another is drawn, if there is another.
_PATIENCE_LEASES = 3
_LOOK_AHEAD = 2000


def candidates(court: Court, case: Case) -> dict[str, list[Seller]]:
    """Who could still be drawn, by owner. An owner that failed comes after all that have not."""
    free = dict(court.roster.panel(case.order))
    for owner in (*case.seats, *case.seen):
        free.pop(owner, None)
    for answer in case.kept:
        free.pop(answer.owner, None)
        # An agent that was moved to another owner has still answered.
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
    # Those drawn in an earlier round come first, or each round would be a new chance.
    returning = [free[owner] for owner in case.drawn if owner in free]
    owners = returning[:1] or list(free.values())
    while True:
        seller = step.random.choice(step.random.choice(owners))
        # Drawing until one is kept gives each its weight, without weighing them all.
        if step.random.random() < court.trust.weight(case.order.scope, witness_of(seller)):
            court.cases.put(case).note_drawn(seller.owner)
            seat(
                court, step, case, seller, "recompute" if case.order.verify.recomputes else "review"
            )
            return True


def seat_reviews_owed(court: Court, step: Step, case: Case) -> None:
    """Under `both`, each verifier whose own answer agrees goes on to review."""
    panel = court.roster.panel(case.order)
    for answer, agrees in recomputations(case):
        owner = answer.owner
        busy_or_done = owner in case.seats or owner in case.reviews
        if agrees and not busy_or_done and case.failures.get(owner, 0) <= MAX_RETRIES:
            for seller in panel.get(owner, ()):
                if seller.name == answer.agent:
                    seat(court, step, case, seller, "review")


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
            elif _may_begin(court, step, case, drawn := case.seat_of(agent), seller):
                del cases[case.number]
                _ask(court, step, case, drawn, seller)
        if not cases:
            del court.summoned[agent]


def replace_absent(court: Court, step: Step) -> None:
    """Draw again for agents that have left, or are too busy to begin."""
    too_long_ago = step.now - _PATIENCE_LEASES * court.tuning.lease_seconds
    for agent, cases in list(court.summoned.items()):
        for case in list(cases.values()):
            drawn = case.seat_of(agent)
            present = any(
                s.name == agent for s in court.roster.panel(case.order).get(drawn.owner, ())
            )
            late = drawn.drawn_at < too_long_ago and not case.awaits_funds
            if not present or (
                late and drawn.owner not in case.answers and draw(court, step, case)
            ):
                court.unseat(case, drawn.owner)


def tell_verification(court: Court, step: Step, lease: Lease) -> None:
    case = court.cases[lease.task]
    reviewed = case.result.result_hash if lease.method == "review" else None
    tell_work(
        court, step, case.order, lease, Verification, method=lease.method, result_hash=reviewed
    )


def seat(court: Court, step: Step, case: Case, seller: Seller, method: str) -> None:
    price = court.roster.pay_for_check(case.order, seller, method)
    pause = court.tuning.backoff_seconds * case.failures.get(seller.owner, 0)
    case.seats[seller.owner] = Seat(
        seller.name, seller.owner, method, price, step.now, step.now + pause
    )
    court.summoned[seller.name][case.number] = case


def _may_begin(court: Court, step: Step, case: Case, seat: Seat, seller: Seller) -> bool:
    # A reviewer could pass the result to someone who has yet to recompute it.
    if seat.method == "review" and any(other.method != "review" for other in case.seats.values()):
        return False
    return (
        seat.owner == seller.owner and step.now >= seat.not_before and is_funded(court, step, case)
    )


def _ask(court: Court, step: Step, case: Case, seat: Seat, seller: Seller) -> None:
    seat.lease = court.leases.grant(
        step, case.order, step.new_id(), seller, seat.method, seat.price
    )
    begin_run(court, case)
    if seat.method == "review" and case.order.verify.recomputes and seat.owner not in case.seen:
        court.cases.put(case).seen.add(seat.owner)
        step.send("ledger", Shown(number=case.number, owner=seat.owner))
    tell_verification(court, step, seat.lease)
