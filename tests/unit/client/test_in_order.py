"""Results come in order, while a bounded number of later ones are awaited."""

import asyncio
from contextlib import closing

import pytest

from bidproof.client import in_order
from bidproof.client.in_order import InOrder
from bidproof.protocol.views import TaskView


class Waits(dict):
    def settled(self, id):
        self[id] = asyncio.get_running_loop().create_future()
        return self[id]

    def end(self, id, output=None):
        task = {"id": id, "requester": "ada", "capability": "work", "round": 1, "revision": 1}
        self[id].set_result(TaskView(**task, status="accepted", output=output))

    @property
    def open(self):
        return "".join(id for id, waiting in self.items() if not waiting.done())


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(in_order, "_AHEAD", 4)
    monkeypatch.setattr(in_order, "_AHEAD_IF_LARGE", 2)
    return Waits()


async def test_a_task_is_awaited_once_it_is_released_and_no_sooner(waits):
    with closing(InOrder(waits.settled, "abcdef")) as views:
        first = asyncio.create_task(anext(views))
        await asyncio.sleep(0)
        assert waits.open == ""
        views.release(2)
        assert waits.open == "ab"
        views.release()
        assert waits.open == "abcd"
        waits.end("b")
        waits.end("a")
        assert [(await first).id, (await anext(views)).id] == ["a", "b"]
        assert waits.open == "cde"
    assert waits.open == ""


async def test_a_large_result_narrows_the_window_and_no_task_is_lost(waits):
    with closing(InOrder(waits.settled, "abcde")) as views:
        views.release()
        waits.end("c", "x" * 20_000)
        await asyncio.sleep(0)
        assert waits.open == "ab"
        for id in "abcde":
            following = asyncio.create_task(anext(views))
            await asyncio.sleep(0)
            assert len(waits.open) <= 2
            waits.end(id)
            assert (await following).id == id
        assert await anext(views, None) is None
