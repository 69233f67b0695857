"""What each case teaches about its agents, and what the auctioneer is told of them."""

from itertools import islice

from bidproof.market.dispute_messages import Taught
from bidproof.market.messages import Caught, Reputation
from bidproof.protocol.fields import LEAST_SHARE
from bidproof.protocol.views import Reliability
from bidproof.runtime.core.step import Step
from bidproof_verifier.rules.labels import (
    BY_FIELD,
    author_of,
    known_label,
    testimony,
    trust_scope,
    witness_of,
)
from bidproof_verifier.rules.lessons import Lesson
from bidproof_verifier.rules.votes import in_order
from bidproof_verifier.state import Case, VerifierState
from bidproof_verifier.trust import RECHECK_HORIZON, Said

# How long later cases wait to be learned from, for one that is between two rounds.
_NEXT_ROUND_LEASES = 6
# Among many agents each verdict changes another record, and those can wait their turn.
_PUBLISHED_PER_TICK = 25


def note_result(state: VerifierState, case: Case, *, accepted: bool) -> None:
    """The auctioneer keeps the record of how each executor's results were judged."""
    if case.order.is_repeat(case.result):
        return
    state.judged[case.result.agent, case.scope].append(accepted)
    if not case.order.verify.recomputes:
        state.trust.note(case.scope, author_of(case.result), accepted)


def doubts_known_answer(state: VerifierState, case: Case) -> bool:
    """Whether the label, and not the agents, is taken to be wrong."""
    if case.expected is None or case.learned:
        return False
    heard = testimony(case)
    said = [each for _, each in heard]
    return state.trust.doubts(case.scope, said, known_label(case, heard))


def learn(state: VerifierState, step: Step, case: Case) -> None:
    """Learn from the answers that the trust model has not seen: now only with a known answer."""
    heard = testimony(case)
    old = [said for answer, said in heard if answer.work in case.learned]
    new = [said for answer, said in heard if answer.work not in case.learned]
    if all(said.is_repeat for said in new):
        return
    case.learned = {answer.work for answer, _ in heard}
    lesson = _lesson(step, case, old + new, len(old))
    if truth := known_label(case, heard):
        _take_in(state, step, lesson, truth)
        _recheck_the_overrated(state, step, lesson.scope)
    else:
        state.lessons.add(case.number, lesson)


def learn_by_field(state: VerifierState, step: Step, case: Case, shares: list[float]) -> None:
    """Of its fields, the share that each answer has right. One field is drawn to stand for all."""
    note_result(state, case, accepted=shares[0] > LEAST_SHARE)
    for answer, share in zip(in_order(case), shares, strict=True):
        if not case.order.is_repeat(answer):
            is_right = step.random.random() < share
            state.trust.note(trust_scope(case), author_of(answer), is_right)
            state.unpublished[answer.agent, case.scope] = None


def learn_what_is_due(state: VerifierState, step: Step) -> None:
    def is_under_way(number: int) -> bool:
        """One that waits for agents or funds may wait for ever."""
        if not (case := state.cases.get(number)):
            return False
        next_round_by = case.rejected_at + _NEXT_ROUND_LEASES * state.tuning.lease_seconds
        return bool(case.seats) or not state.roster.complete or step.now < next_round_by

    for lesson in state.lessons.due(is_under_way):
        _take_in(state, step, lesson)
        _recheck_the_overrated(state, step, lesson.scope)


def on_taught(state: VerifierState, step: Step, taught: Taught) -> None:
    """A person's decision is a known answer, for a task whose answers were learned from before."""
    answers = {answer.owner: answer for answer in taught.answers}
    case = Case(taught.order.number, taught.order, next(iter(answers)), results=answers)
    case.expected = taught.expected
    heard = testimony(case)
    said = [each for _, each in heard]
    _take_in(state, step, _lesson(step, case, said, len(said)), known_label(case, heard))
    # No recheck follows from this: it would change a batch under the review that certifies it.
    state.trust.overrated(case.scope)


def _lesson(step: Step, case: Case, said: list[Said], seen_before: int) -> Lesson:
    return Lesson(step.new_id(), case.scope, case.order.brief.task, said, seen_before)


def _take_in(state: VerifierState, step: Step, lesson: Lesson, truth: str | None = None) -> None:
    """Tell the trust model, and report whom it catches."""
    scope, said = lesson.scope, lesson.said
    if lesson.seen_before:
        caught = state.trust.relearn(scope, said, lesson.seen_before, truth)
    else:
        caught = state.trust.learn(scope, said, truth)
    for one in said:
        state.unpublished[one.witness.agent, scope] = None
    for witness in caught:
        _ask_for_rechecks(step, scope, witness.agent, was_wrong=True)
        step.log("warning", "agent_caught", agent=witness.agent, task=lesson.task)


def _recheck_the_overrated(state: VerifierState, step: Step, scope: str) -> None:
    for agent in state.trust.overrated(scope):
        _ask_for_rechecks(step, scope, agent, was_wrong=False)


def _ask_for_rechecks(step: Step, scope: str, agent: str, *, was_wrong: bool) -> None:
    capability, requester = scope.split("/")
    caught = Caught(
        agent=agent,
        capability=capability,
        requester=requester,
        horizon=RECHECK_HORIZON,
        was_wrong=was_wrong,
    )
    step.send("ledger", caught)


def publish_results(state: VerifierState, step: Step) -> None:
    """At once for executors, since the next auction depends on it."""
    for (agent, scope), judged in state.judged.items():
        _publish(state, step, agent, scope, judged)
    state.judged.clear()


def publish_the_rest(state: VerifierState, step: Step) -> None:
    if state.published_at_version != state.roster.version:
        state.published_at_version = state.roster.version
        scopes = {*state.trust.scopes, *(each.scope for each in state.trust.records.values())}
        for scope in sorted({scope.removesuffix(BY_FIELD) for scope in scopes}):
            for agent in state.roster.offering(scope.partition("/")[0]):
                state.unpublished[agent, scope] = None
    for agent, scope in list(islice(state.unpublished, _PUBLISHED_PER_TICK)):
        del state.unpublished[agent, scope]
        _publish(state, step, agent, scope, [])


def _publish(state: VerifierState, step: Step, agent: str, scope: str, judged: list[bool]) -> None:
    capability, requester = scope.split("/")
    reliability = None
    # Its version, and so its trust, is known only while it offers.
    if online := state.roster.offering(capability).get(agent):
        witness, trust = witness_of(online), state.trust
        is_by_field = trust.knows(scope + BY_FIELD, witness) and not trust.knows(scope, witness)
        estimate = trust.reliability(scope + BY_FIELD * is_by_field, witness)
        reliability = Reliability(**estimate._asdict())
    if judged or reliability:
        reputation = Reputation(
            agent=agent,
            capability=capability,
            requester=requester,
            judged=judged,
            reliability=reliability,
        )
        step.send("auctioneer", reputation)
