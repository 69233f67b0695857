"""What a person decided."""

from pydantic_core import to_json

from bidproof.comparing import same_answer
from bidproof.runtime.disputes import Consulted, Decided, DecisionMade, Taught
from bidproof.runtime.internal import Shown, SignedAnswer, Vote
from bidproof.runtime.rules import Step
from bidproof.values import canonical, sha256
from bidproof_ledger.rules import answers, endings, lanes, log, referring, starting
from bidproof_ledger.rules.allowance import obstacle
from bidproof_ledger.rules.book import Book
from bidproof_ledger.rules.lifecycle import record
from bidproof_ledger.rules.records import Deferred, TaskRecord


def on_decided(book: Book, step: Step, decided: Decided) -> None:
    task = book.tasks[decided.number]
    if (task.status, task.revision) != ("disputed", decided.revision):
        return
    if decided.choice in ("result", "output") and _must_await_budget(book, task, decided):
        return
    record(
        book, step, task, "decided", decision=decided.decision, by=decided.by, choice=decided.choice
    )
    if decided.choice == "retry":
        starting.retry(book, step, task)
    elif decided.choice == "fail":
        endings.fail(
            book, step, task, "verification_rejected", f"{decided.by} rejected every answer"
        )
    else:
        _accept(book, step, task, decided)


def carry_out_deferred(book: Book, step: Step) -> None:
    for deferred in book.fetched.affordable:
        if book.deferred.get(deferred.number) is deferred:
            on_decided(book, step, deferred.decided)


def on_shown(book: Book, step: Step, shown: Consulted | Shown) -> None:
    task = book.tasks[shown.number]
    task.note_shown([shown.owner])
    book.changed(task)


def on_decision_made(book: Book, step: Step, made: DecisionMade) -> None:
    fields = {"decision": made.decision, "revision": made.revision, "by": made.by}
    log.append(book, step, "decision", **fields, stage=made.step, content_hash=made.content_hash)


def _must_await_budget(book: Book, task: TaskRecord, decided: Decided) -> bool:
    """A disputed task has nothing reserved, so others may have spent what it would cost."""
    chosen, votes, _ = _judged(book, task, decided)
    credits = chosen.price + sum(vote.price for vote in votes if vote.agrees)
    submission = book.submission_of(task)
    if reason := obstacle(submission, credits, 0):
        assert task.error
        book.deferred.put(Deferred(task.number, submission.key, credits, decided))
        message = f"{decided.by} has decided, but {reason}"
        task.error = task.error.model_copy(update={"message": message})
        book.changed(task)
    return reason is not None


def _judged(
    book: Book, task: TaskRecord, decided: Decided
) -> tuple[SignedAnswer, list[Vote], list[SignedAnswer]]:
    """The answer that was chosen, the others as votes on it, and each owner's latest answer."""
    given = book.fetched.answers[task.number]
    if decided.choice == "output":
        chosen = _typed(book, task, decided)
    else:
        chosen = next(answer for answer in given if answer.work == decided.work)
    verify = task.terms.verify
    latest = [answer for camp in referring.alike(task, given) for answer in camp]
    votes = [
        Vote(
            **{
                name: getattr(answer, name) for name in ("work", "agent", "owner", "round", "price")
            },
            agrees=same_answer(verify.compare, answer, chosen),
        )
        for answer in latest
        if answer.work != chosen.work and verify.recomputes
    ]
    return chosen, votes, latest


def _accept(book: Book, step: Step, task: TaskRecord, decided: Decided) -> None:
    chosen, votes, latest = _judged(book, task, decided)
    if decided.choice == "output":
        answers.store(book, task, chosen)
    answers.adopt(task, chosen)
    task.error = task.confidence = None
    task.contested, task.verifiers = True, sorted(vote.agent for vote in votes)
    endings.accept(book, step, task, "decision", votes)
    if decided.is_known_answer and task.terms.verify.recomputes:
        order = lanes.order_for(book, task)
        step.send("verifier", Taught(order=order, answers=latest, expected=chosen.output))


def _typed(book: Book, task: TaskRecord, decided: Decided) -> SignedAnswer:
    """An output that a person typed, in the shape of an answer. Only the log vouches for it."""
    work = f"decision:{task.revision}"
    body = {
        "kind": "decision",
        "deployment": book.deployment,
        "requester": task.requester,
        "task": task.id,
        "round": task.round,
        "agent": decided.by,
        "auction": "",
        "work": work,
        "input_hash": task.input_hash,
        "output": decided.output,
    }
    return SignedAnswer(
        work=work,
        kind="decision",
        agent=decided.by,
        owner=book.principals[decided.by].owner,
        version="",
        round=task.round,
        price=0,
        result_hash=sha256(canonical(decided.output)),
        body=to_json(body).decode(),
        signature="",
    )
