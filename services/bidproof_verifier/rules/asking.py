"""Sends the verifiers that were drawn their work, as each has room for it."""

from itertools import islice

from bidproof.runtime.hiring import tell_work
from bidproof.runtime.internal import Shown
from bidproof.runtime.leases import CRASHES_TO_ISOLATE, Lease
from bidproof.runtime.roster import Seller
from bidproof.runtime.rules import Step
from bidproof.work import Verification
from bidproof_verifier.rules.court import Case, Court, Seat
from bidproof_verifier.rules.funding import begin_run, is_funded

_LOOK_AHEAD = 2000


def ask_summoned(court: Court, step: Step) -> None:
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


def tell_verification(court: Court, step: Step, lease: Lease) -> None:
    case = court.cases[lease.task]
    reviewed = case.result.result_hash if lease.method == "review" else None
    tell_work(
        court, step, case.order, lease, Verification, method=lease.method, result_hash=reviewed
    )


def _may_begin(court: Court, step: Step, case: Case, seat: Seat, seller: Seller) -> bool:
    if seat.is_spared or seat.owner != seller.owner or step.now < seat.not_before:
        return False
    # A reviewer could pass the result to someone who has yet to recompute it.
    if seat.method == "review" and any(other.method != "review" for other in case.seats.values()):
        return False
    return is_funded(court, step, case)


def _ask(court: Court, step: Step, case: Case, seat: Seat, seller: Seller) -> None:
    alone = case.crashes >= CRASHES_TO_ISOLATE
    seat.lease = court.leases.grant(
        step, case.order, step.new_id(), seller, seat.method, seat.price, alone=alone
    )
    begin_run(court, case)
    if seat.method == "review" and case.order.verify.recomputes and seat.owner not in case.seen:
        court.cases.put(case).seen.add(seat.owner)
        step.send("ledger", Shown(number=case.number, owner=seat.owner))
    tell_verification(court, step, seat.lease)
