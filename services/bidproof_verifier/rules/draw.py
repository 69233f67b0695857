"""The draw: verifiers are chosen by chance and reputation, once the result is in."""

from heapq import nlargest

from bidproof.market.roster import OnlineAgent
from bidproof.runtime.core.step import Step
from bidproof_verifier.rules.candidates import Candidates
from bidproof_verifier.rules.failures import MAX_RETRIES
from bidproof_verifier.rules.labels import trust_scope, witness_of
from bidproof_verifier.rules.votes import recomputations
from bidproof_verifier.state import Case, Seat, VerifierState

_LONGEST_BACKOFF_LEASES = 3
_BEST_OWNERS = 32
_SAMPLED_OWNERS = 32


def candidates(state: VerifierState, step: Step, case: Case) -> Candidates:
    """Who could be drawn next. Those that fail come after all that do not."""
    free = unheard(state, case)
    if has_lost_its_reviewers(case):
        drawn = [owner for owner in case.drawn if owner in free]
        if len(drawn) < len(free):  # or one that always asks for time would hold it for ever
            drawn = [owner for owner in drawn if case.failures.get(owner, 0) <= MAX_RETRIES]
        free = free.only(drawn)
    if failing := state.failing[case.scope]:
        conducts = state.conducts[case.scope]
        resting = (agent for agent in failing if conducts[agent].is_resting(step.now))
        free = free.without(state.principals[agent] for agent in resting) or free
    if failed := [owner for owner in case.failures if owner in free]:
        fewest = min(case.failures[owner] for owner in failed) if len(failed) == len(free) else 0
        free.leave_out(owner for owner in failed if case.failures[owner] > fewest)
    return free


def unheard(state: VerifierState, case: Case) -> Candidates:
    """The online agents that may verify it and have not."""
    free = Candidates(state.roster.eligible_verifiers(case.order))
    heard = {*case.seats, *case.seen, *case.exhausted}
    for answer in case.kept:
        # An agent that was moved to another owner has still answered.
        heard |= {answer.owner, state.principals[answer.agent].owner}
    free.leave_out(heard)
    unable = case.unable
    return free.without(state.principals[agent] for agent in unable) if unable else free


def owners_to_weigh(
    state: VerifierState, step: Step, case: Case, free: Candidates
) -> dict[str, float]:
    """For the draw under a confidence: owners, each with how many it stands for.

    Among many, those are the best and a sample of the rest, so each has about its due chance.
    """
    if len(free) <= _BEST_OWNERS + _SAMPLED_OWNERS:
        return dict.fromkeys(free, 1)
    terms = (case.scope, case.order.audience, case.order.brief.max_price)
    if terms not in state.best_owners:
        owners = state.roster.eligible_verifiers(case.order).by_owner
        merits = {
            owner: max(state.trust.merit(case.scope, witness_of(agent)) for agent in agents)
            for owner, agents in owners.items()
        }
        state.best_owners[terms] = nlargest(_BEST_OWNERS, merits, key=merits.__getitem__)
    best = [owner for owner in state.best_owners[terms] if owner in free]
    rest = free.without(agent.principal for owner in best for agent in free[owner])
    sampled = rest.some_owners(step.random, _SAMPLED_OWNERS)
    return dict.fromkeys(best, 1.0) | dict.fromkeys(sampled, len(rest) / len(sampled))


def has_lost_its_reviewers(case: Case) -> bool:
    """A result can be made to break honest reviewers, so only so many are replaced."""
    verify = case.order.verify
    if not (verify.reviews and case.failures):
        return False
    failed = case.failures.keys() - case.reviews.keys()
    were_shown_it = failed & case.verdicts.keys() if verify.recomputes else failed
    return len(were_shown_it) > max(verify.min_verifiers - 1, 1)


def draw(state: VerifierState, step: Step, case: Case) -> bool:
    """Seat one more verifier. Owners are drawn first, so more names buy no more chances."""
    free = candidates(state, step, case)
    if not free:
        return False
    # Those drawn in an earlier round come first, or each round would be a new chance.
    returning = next((owner for owner in case.drawn if owner in free), None)
    while True:
        agents = free[returning or free.any_owner(step.random)]
        agent = agents[0] if len(agents) == 1 else step.random.choice(agents)
        # Drawing until one is kept gives each its weight, without weighing them all.
        if step.random.random() < state.trust.weight(trust_scope(case), witness_of(agent)):
            state.cases.put(case).note_drawn(agent.owner)
            method = "recompute" if case.order.verify.recomputes else "review"
            seat(state, step, case, agent, method)
            return True


def draw_up_to(state: VerifierState, step: Step, case: Case, seats: int) -> bool:
    """Whether it now has that many seated, or some and the rest could follow them."""
    while len(case.seats) < seats and draw(state, step, case):
        pass
    return len(case.seats) >= seats or bool(case.seats and unheard(state, case))


def seat_reviews_owed(state: VerifierState, step: Step, case: Case) -> None:
    """Under `both`, each verifier whose own answer agrees goes on to review."""
    verifiers = state.roster.eligible_verifiers(case.order).by_owner
    for answer, agrees in recomputations(case):
        owner = answer.owner
        if agrees and not (owner in case.seats or owner in case.reviews or owner in case.exhausted):
            for agent in verifiers.get(owner, ()):
                if agent.name == answer.agent and agent.name not in case.unable:
                    seat(state, step, case, agent, "review")


def seat(state: VerifierState, step: Step, case: Case, agent: OnlineAgent, method: str) -> None:
    price = state.roster.pay_for_check(case.order, agent, method)
    not_before = _next_try(state, step, case, agent.owner)
    drawn = Seat(agent.name, agent.owner, method, price, step.now, not_before)
    case.seats[agent.owner] = drawn
    state.drawn_not_sent[agent.name][case.number] = case
    conduct = state.conduct(case, drawn)
    drawn.is_last_resort = conduct.is_resting(step.now)
    if not drawn.is_last_resort and (conduct.is_slow or conduct.is_failing):
        conduct.trials += 1
        conduct.rest(step.now, state.tuning.lease_seconds)


def _next_try(state: VerifierState, step: Step, case: Case, owner: str) -> float:
    """Twice as long after each failure, but with a last try as `verify.wait` runs out."""
    if not (failures := case.failures.get(owner, 0)):
        return step.now
    pause = state.tuning.backoff_seconds * 2 ** min(failures - 1, 20)
    at = step.now + min(pause, _LONGEST_BACKOFF_LEASES * state.tuning.lease_seconds)
    wait_ends = (case.lacking_since or 0) + case.order.verify.wait
    return min(at, wait_ends) if case.lacking_since and step.now < wait_ends else at
