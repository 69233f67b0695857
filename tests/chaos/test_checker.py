"""Each of the checker's rules can fail."""

from datetime import UTC, datetime

import pytest
from chaos.answers import right_answer
from chaos.checker import Books, Told, violations

from bidproof.protocol.views import Event, TaskView

INPUT = {"text": "t"}
RIGHT = right_answer(INPUT, [])


def sound_run():
    named = {"requester": "requester", "status": "accepted", "round": 1, "revision": 1}
    task = TaskView(id="t", capability="digest", output=RIGHT, cost=6, **named)
    detail = {"agent": "honest-1", "votes": [{"agent": "honest-2"}]}
    ending = Event(
        cursor=1, at=datetime.now(UTC), task="t", type="accepted", detail=detail, **named
    )
    told = Told(
        acknowledged={"t": {"input": INPUT}},
        endings=[("t", "accepted")],
        outputs={"t": RIGHT},
        announced=[ending],
        checkpoints=["signed"],
    )
    balances = {"requester:requester": -6, "agent:honest-1": 3, "agent:honest-2": 3}
    return told, Books({"t": task}, [ending], ["t"], balances, [], {"signed"})


def changed(**fields):
    return lambda _, books: books.tasks.update(t=books.tasks["t"].model_copy(update=fields))


DAMAGE = {
    "is lost": lambda _, books: books.tasks.clear(),
    "never ended": changed(status="running"),
    "ended 2 times": lambda _, books: books.endings.append(books.endings[0]),
    "the log accepts it 2 times": lambda _, books: books.logged.append("t"),
    "was said to be cancelled": lambda told, _: told.endings.append(("t", "cancelled")),
    "an event that is gone": lambda _, books: books.endings.clear(),
    "were refused": lambda told, _: told.refusals.append("no"),
    "could have been done": changed(status="failed"),
    "wrong result 'kept'": changed(output="kept"),
    "wrong result 'told'": lambda told, _: told.outputs.update(t="told"),
    "cost 9": changed(cost=9),
    "agent:liar-1 has a balance of 1": lambda _, books: books.balances.update({"agent:liar-1": 1}),
    "the audit found": lambda _, books: books.findings.append("a changed entry"),
    "does not extend": lambda _, books: books.extended.clear(),
}


def test_a_sound_run_has_no_violation():
    assert violations(*sound_run()) == []


@pytest.mark.parametrize("complaint", DAMAGE)
def test_damage_is_named(complaint):
    told, books = sound_run()

    DAMAGE[complaint](told, books)

    assert any(complaint in found for found in violations(told, books))
