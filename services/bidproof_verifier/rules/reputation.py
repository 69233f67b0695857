"""What each case teaches about its agents, and what the auctioneer is told of them."""

from itertools import islice

from bidproof.runtime.disputes import Taught
from bidproof.runtime.internal import Caught, Reputation
from bidproof.runtime.rules import Step
from bidproof.views import Reliability
from bidproof_verifier.rules.court import Case, Court, Standing
from bidproof_verifier.rules.labels import author_of, known_label, testimony, witness_of
from bidproof_verifier.trust import RECHECK_HORIZON, Witness

_KEPT_PER_RESULT = 0.98
# Among many agents each verdict changes another record, and those can wait their turn.
_PUBLISHED_PER_TICK = 25
# An interval that reaches this high holds nothing against an agent.
_AS_GOOD_AS_NEW = 0.9


def note_result(court: Court, case: Case, *, accepted: bool) -> None:
    """Count the executor's result as accepted or rejected."""
    capability = case.order.brief.capability
    standing = court.standings.put(_standing(court, case.result.agent, capability))
    standing.accepted += accepted
    standing.rejected += not accepted
    standing.lately_accepted = standing.lately_accepted * _KEPT_PER_RESULT + accepted
    standing.lately_rejected = standing.lately_rejected * _KEPT_PER_RESULT + (not accepted)
    if not case.order.verify.recomputes:
        court.trust.note(capability, author_of(case.result), accepted)


def learn(court: Court, step: Step, case: Case) -> None:
    """Let the trust model see the answers that it has not seen, and report whom it catches."""
    heard, capability = testimony(case), case.order.brief.capability
    truth = known_label(case, heard)
    old = [said for answer, said in heard if answer.work in case.learned]
    new = [said for answer, said in heard if answer.work not in case.learned]
    if not new:
        return
    if old:
        caught = court.trust.relearn(capability, old + new, len(old), truth)
    else:
        caught = court.trust.learn(capability, new, truth)
    case.learned = {answer.work for answer, _ in heard}
    for answer, _ in heard:
        court.unpublished[answer.agent, capability] = None
    _report(step, case, caught)


def on_taught(court: Court, step: Step, taught: Taught) -> None:
    """A person's decision is a known answer, for a task whose answers were learned from before."""
    answers = {answer.owner: answer for answer in taught.answers}
    case = Case(taught.order.number, taught.order, next(iter(answers)), results=answers)
    case.expected = taught.expected
    heard, capability = testimony(case), case.order.brief.capability
    said = [each for _, each in heard]
    for answer in taught.answers:
        court.unpublished[answer.agent, capability] = None
    _report(step, case, court.trust.relearn(capability, said, len(said), known_label(case, heard)))


def _report(step: Step, case: Case, caught: list[Witness]) -> None:
    capability = case.order.brief.capability
    for witness in caught:
        step.send(
            "ledger", Caught(agent=witness.agent, capability=capability, horizon=RECHECK_HORIZON)
        )
        step.log("warning", "agent_caught", agent=witness.agent, task=case.order.brief.task)


def publish_results(court: Court, step: Step) -> None:
    """At once for executors, since the next auction depends on it."""
    for standing in court.standings.written.values():
        _publish(court, step, standing)


def publish_the_rest(court: Court, step: Step) -> None:
    if court.published_at_version != court.roster.version:
        court.published_at_version = court.roster.version
        for agent, presence in court.roster.online.items():
            for capability in presence.offer.capabilities:
                court.unpublished[agent, capability] = None
    for agent, capability in list(islice(court.unpublished, _PUBLISHED_PER_TICK)):
        del court.unpublished[agent, capability]
        _publish(court, step, _standing(court, agent, capability))


def _standing(court: Court, agent: str, capability: str) -> Standing:
    key = f"{agent}/{capability}"
    return court.standings.get(key) or Standing(key, agent, capability)


def _publish(court: Court, step: Step, standing: Standing) -> None:
    seller = court.roster.sellers(standing.capability).get(standing.agent)
    if seller is None:
        return  # its version, and so its trust, is known only once it offers again
    trust = court.trust.reliability(standing.capability, witness_of(seller))
    record = (standing.lately_accepted + 1) / (
        standing.lately_accepted + standing.lately_rejected + 1
    )
    reputation = Reputation(
        agent=standing.agent,
        capability=standing.capability,
        accepted=standing.accepted,
        rejected=standing.rejected,
        # Its own results count, within what all its answers and its owner's record allow.
        chance=min(max(record, trust.low), trust.high / _AS_GOOD_AS_NEW, 1),
        reliability=Reliability(mean=trust.mean, low=trust.low, high=trust.high),
    )
    step.send("auctioneer", reputation)
