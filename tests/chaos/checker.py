"""Holds what a requester was told during a run against what the market says afterwards.

It reads no database, and works out every right answer and every payment for itself.
"""

from collections import Counter
from dataclasses import dataclass, field

from chaos.answers import PRICES, answer_of, right_answer

from bidproof.protocol.tasks import FINAL
from bidproof.protocol.views import Event, TaskView

REQUESTER = "requester"


@dataclass
class Told:
    # In the order of submission, so each follows those that it needs.
    acknowledged: dict[str, dict] = field(default_factory=dict)
    acknowledged_over_http: int = 0
    refusals: list[str] = field(default_factory=list)
    asked_to_cancel: set[str] = field(default_factory=set)
    # From the replies to `wait` and `cancel`.
    endings: list[tuple[str, str]] = field(default_factory=list)
    outputs: dict[str, object] = field(default_factory=dict)
    # The live events of endings. Any may be missing, but none may be untrue.
    announced: list[Event] = field(default_factory=list)
    checkpoints: list[str] = field(default_factory=list)


@dataclass
class Books:
    tasks: dict[str, TaskView]
    endings: list[Event]
    # The id of each acceptance in the Merkle log.
    logged: list[str]
    balances: dict[str, int]
    findings: list[str]
    # The checkpoints that the log proves that it extends.
    extended: set[str]


def violations(told, books):
    right = {}
    for id, task in told.acknowledged.items():
        right[id] = right_answer(task["input"], [right[need] for need in task.get("needs", [])])
    return [
        *_each_ended_once(told, books),
        *_nothing_was_unsaid(told, books),
        *_only_cancelling_stopped_work(told, books),
        *_results_are_right(told, books, right),
        *_accounts_balance(books, right),
        *_log_is_sound(told, books),
    ]


def _each_ended_once(told, books):
    endings, logged = Counter(event.task for event in books.endings), Counter(books.logged)
    for id in told.acknowledged:
        if not (task := books.tasks.get(id)):
            yield f"{id} was acknowledged, and is lost"
        elif task.status not in FINAL:
            yield f"{id} never ended: it is {task.status} ({task.waiting})"
        elif endings[id] != 1:
            yield f"{id} ended {endings[id]} times"
        elif logged[id] != (task.status == "accepted"):
            yield f"{id} is {task.status}, and the log accepts it {logged[id]} times"


def _nothing_was_unsaid(told, books):
    for id, status in told.endings:
        if (task := books.tasks.get(id)) and task.status != status:
            yield f"{id} was said to be {status}, and is {task.status}"
    kept = {(event.cursor, event.at, event.task, event.status) for event in books.endings}
    for event in told.announced:
        if (event.cursor, event.at, event.task, event.status) not in kept:
            yield f"{event.task} was announced as {event.status} by an event that is gone"


def _only_cancelling_stopped_work(told, books):
    """Honest agents are enough for every task, so failing them all is no way to pass."""
    for refusal in told.refusals:
        yield f"sound tasks were refused: {refusal}"
    stopped = {id for id, task in books.tasks.items() if task.status in ("failed", "cancelled")}
    for id in sorted(stopped):
        task = books.tasks[id]
        was_asked = task.status == "cancelled" and id in told.asked_to_cancel
        if not was_asked and stopped.isdisjoint(told.acknowledged[id].get("needs", [])):
            yield f"{id} could have been done, and is {task.status} ({task.error})"


def _results_are_right(told, books, right):
    for id, task in books.tasks.items():
        if task.status == "accepted":
            for output in {task.output, told.outputs.get(id, task.output)} - {right[id]}:
                yield f"{id} was accepted with the wrong result {output!r}"


def _accounts_balance(books, right):
    due = Counter()
    for event in books.endings:
        if event.status != "accepted" or event.task not in books.tasks:
            continue
        truth = right[event.task]
        answered = {event.detail["agent"], *(vote["agent"] for vote in event.detail["votes"])}
        earned = {f"agent:{a}": PRICES[a] for a in answered if answer_of(a, truth) == truth}
        cost = sum(earned.values())
        due.update({**earned, f"requester:{REQUESTER}": -cost})
        if (charged := books.tasks[event.task].cost) != cost:
            yield f"{event.task} cost {charged}, and its right answers were worth {cost}"
    for account in sorted(due.keys() | books.balances.keys()):
        if (balance := books.balances.get(account, 0)) != due[account]:
            yield f"{account} has a balance of {balance}, and should have {due[account]}"


def _log_is_sound(told, books):
    for finding in books.findings:
        yield f"the audit found: {finding}"
    if forsaken := set(told.checkpoints) - books.extended:
        yield f"the log does not extend {len(forsaken)} of the checkpoints that it signed"
