"""Who is paid: an accepted result, and the verdicts that match the outcome of its round.

Under `compare.by_field`, an answer that is mostly right is paid for the share of fields that are.
"""

from collections.abc import Collection, Iterable, Sequence

from bidproof.market.messages import SignedAnswer, Vote
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows import AccountRow, Transfer
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.state import LedgerState


def pay_for_acceptance(state: LedgerState, task: TaskRecord, votes: Sequence[Vote]) -> None:
    assert task.work and task.agent
    if task.basis == "unverified":  # it was compared with nothing, so it has agreed with nothing
        _pay(state, task, task.work, task.agent, task.price, agreed=False)
    elif task.is_agents_own:
        _settle(state, task, task.work, task.agent, task.price, matched=True)
    pay_for_matching(state, task, votes)
    task.counted = []


def count_disputed(state: LedgerState, task: TaskRecord, answers: Iterable[SignedAnswer]) -> None:
    """None of them agrees with the outcome, unless a person decides that it does."""
    for answer in answers:
        _settle(state, task, answer.work, answer.agent, answer.price, matched=False)


def pay_for_matching(state: LedgerState, task: TaskRecord, answers: Sequence[Vote]) -> None:
    for answer in answers:
        _settle(state, task, answer.work, answer.agent, answer.price, matched=answer.agrees)
        if answer.is_mostly_right and not answer.agrees:
            part = round(answer.price * answer.share)
            _pay(state, task, answer.work, answer.agent, part, agreed=False)


def pay_after_recheck(
    state: LedgerState,
    task: TaskRecord,
    votes: Sequence[Vote],
    new: Collection[str],
    *,
    stands: bool,
) -> None:
    """Pay the answers that match now, and take back what those that no longer match were paid."""
    for work, agent, price, agrees in _answers(task, votes):
        matched = agrees and stands
        if work in new:
            _settle(state, task, work, agent, price, matched=matched)
        elif matched and work not in task.paid:
            _pay(state, task, work, agent, price)
        elif not matched and work in task.paid:
            _pay(state, task, work, agent, task.paid[work][1], sign=-1)
    task.counted = [] if stands else [work for work, *_ in _answers(task, votes)]


def pay_for_rejection(
    state: LedgerState, task: TaskRecord, votes: Sequence[Vote], *, is_disputed: bool
) -> None:
    """Reviewers are paid for refuting a result, or it would pay to approve everything.

    A recomputation is kept, and is paid only if it matches the result that is accepted in the end.
    """
    assert task.work and task.agent
    if not task.terms.verify.recomputes:
        _settle(state, task, task.work, task.agent, task.price, matched=False)
    for vote in votes:
        if vote.evidence is not None:
            _settle(state, task, vote.work, vote.agent, vote.price, matched=False)
            if not vote.agrees:
                _pay(state, task, vote.work, vote.agent, vote.price, agreed=not is_disputed)


def measure(state: LedgerState, step: Step) -> None:
    """For the metrics, once the batch's payments are made."""
    for transfer in state.transfers.added:
        direction = "paid" if transfer.payee.startswith("agent:") else "taken_back"
        step.measured["credits", state.tasks[transfer.task].capability, direction] += (
            transfer.amount
        )


def _answers(task: TaskRecord, votes: Sequence[Vote]) -> list[tuple[str, str, int, bool]]:
    assert task.work and task.agent
    cast = ((vote.work, vote.agent, vote.price, vote.agrees) for vote in votes)
    return [*[(task.work, task.agent, task.price, True)] * task.is_agents_own, *cast]


def _settle(
    state: LedgerState, task: TaskRecord, work: str, agent: str, price: int, *, matched: bool
) -> None:
    if is_new := work not in task.counted:
        task.counted.append(work)
    if matched:
        _pay(state, task, work, agent, price, is_new=is_new)
    elif is_new:
        _count(state, task, agent, answers=1)


def _pay(
    state: LedgerState,
    task: TaskRecord,
    work: str,
    agent: str,
    price: int,
    sign: int = 1,
    *,
    agreed: bool = True,
    is_new: bool = False,
) -> None:
    """Pay for an answer or, with a sign of -1, reverse that."""
    submission = state.changed_submission(task)
    _count(state, task, agent, answers=int(is_new), agreed=sign * agreed, earned=sign * price)
    submission.spent += sign * price
    task.cost += sign * price
    task.unpaid -= sign * price
    if sign < 0:
        del task.paid[work]
    elif task.terms.verify.confidence:
        task.paid[work] = (agent, price)
    if price:
        parties = [_account(state, "requester", task.requester), _account(state, "agent", agent)]
        payer, payee = parties[::sign]
        state.transfers.add(
            Transfer(task.number, task.revision, work, payer.name, payee.name, price)
        )
        if total := task.earned.pop(agent, 0) + sign * price:
            task.earned[agent] = total
        payer.balance -= price
        payee.balance += price


def _count(
    state: LedgerState,
    task: TaskRecord,
    agent: str,
    *,
    answers: int = 0,
    agreed: int = 0,
    earned: int = 0,
) -> None:
    before = task.agreement.get(agent, (0, 0))
    task.agreement[agent] = (before[0] + answers, before[1] + agreed)
    counts = not task.superseded
    share = state.changed_submission(task).share_of(agent)
    share.answers += answers * counts
    share.agreed += agreed * counts
    share.earned += earned


def _account(state: LedgerState, kind: str, principal: str) -> AccountRow:
    name = f"{kind}:{principal}"
    if account := state.accounts.written.get(name):
        return account
    account = state.accounts.get(name) or AccountRow(name, state.principals[principal].owner)
    return state.accounts.put(account)
