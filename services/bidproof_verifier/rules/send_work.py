"""Sends the verifiers that were drawn their work, as each has room for it."""

from itertools import islice

from bidproof.market.assignment import tell_work
from bidproof.market.leases import CRASHES_TO_ISOLATE, Lease
from bidproof.market.messages import Shown
from bidproof.market.roster import OnlineAgent
from bidproof.runtime.core.step import Step
from bidproof_verifier.rules.budget import begin_run, is_funded
from bidproof_verifier.state import Case, Seat, VerifierState

_LOOK_AHEAD = 2000


def send_to_drawn(state: VerifierState, step: Step) -> None:
    for name, cases in list(state.drawn_not_sent.items()):
        full: set[str] = set()
        presence = state.roster.online.get(name)
        offered = len(presence.offer.capabilities) if presence else 0
        for case in list(islice(cases.values(), _LOOK_AHEAD)):
            capability = case.order.brief.capability
            agent = state.roster.offering(capability).get(name)
            if agent is None or state.leases.room(agent) <= 0:
                full.add(capability)
                if len(full) >= offered:
                    break
            elif _may_begin(state, step, case, drawn := case.seat_of(name), agent):
                del cases[case.number]
                _ask(state, step, case, drawn, agent)
        if not cases:
            del state.drawn_not_sent[name]


def tell_verification(state: VerifierState, step: Step, lease: Lease) -> None:
    case = state.cases[lease.task]
    reviewed = case.result.result_hash if lease.method == "review" else None
    tell_work(state, step, case.order, lease, method=lease.method, result_hash=reviewed)


def _may_begin(
    state: VerifierState, step: Step, case: Case, seat: Seat, agent: OnlineAgent
) -> bool:
    if seat.is_spared or seat.owner != agent.owner or step.now < seat.not_before:
        return False
    # A reviewer could pass the result to someone who has yet to recompute it.
    if seat.method == "review" and any(other.method != "review" for other in case.seats.values()):
        return False
    return is_funded(state, step, case)


def _ask(state: VerifierState, step: Step, case: Case, seat: Seat, agent: OnlineAgent) -> None:
    alone = case.crashes >= CRASHES_TO_ISOLATE
    seat.lease = state.leases.grant(
        step, case.order, step.new_id(), agent, seat.method, seat.price, alone=alone
    )
    begin_run(state, case, seat.lease)
    if seat.method == "review" and case.order.verify.recomputes and seat.owner not in case.seen:
        state.cases.put(case).seen.add(seat.owner)
        step.send("ledger", Shown(number=case.number, owner=seat.owner))
    tell_verification(state, step, seat.lease)
