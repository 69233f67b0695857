"""How messages are paced over a link, and what a service holds of them meanwhile."""

import asyncio
from itertools import permutations
from random import Random

import pytest

from bidproof import Unavailable
from bidproof.protocol.limits import KIB, MIB
from bidproof.runtime.bus.slow_links import Piece, Unfinished
from bidproof.transport.window import Window
from bidproof_executor.link_load import Traffic


@pytest.mark.parametrize("delay", [0, 0.05, 0.6])
@pytest.mark.parametrize("bytes_per_second", [8 * KIB, 250 * KIB, MIB])
def test_a_window_settles_on_a_second_of_its_link(bytes_per_second, delay):
    window = Window()
    for _ in range(20):
        window.note(window.size, delay + window.size / bytes_per_second)
    assert 0.9 < delay + window.size / bytes_per_second < 1.2


def test_a_few_quick_bytes_neither_widen_nor_narrow_a_window():
    window = Window()
    first = window.size
    for _ in range(100):
        window.note(2 * KIB, 0.001)
    assert window.size == first


async def test_messages_cross_whole_and_in_turn_with_no_more_under_way_than_the_window():
    window, random, crossed, under_way = Window(), Random(1), [], []
    sizes = [random.randrange(1, 4 * MIB) for _ in range(10)]

    def carrier(place):
        async def carry(start, end):
            crossed.append((place, start, end))
            under_way.append(end - start)
            assert sum(under_way) <= window.size
            await asyncio.sleep(0)
            under_way.remove(end - start)
            return True

        return carry

    assert all(await asyncio.gather(*(window.move(s, carrier(p)) for p, s in enumerate(sizes))))
    assert crossed == sorted(crossed)
    assert [sum(e - s for p, s, e in crossed if p == place) for place in range(10)] == sizes


async def test_the_rest_of_a_message_is_not_sent_once_a_piece_has_failed():
    window, sent = Window(), []

    async def refused(start, end):
        sent.append(end - start)
        return False

    assert not await window.move(4 * MIB, refused)
    assert sum(sent) <= window.size


def test_pieces_join_only_in_order():
    unfinished = Unfinished()
    assert unfinished.join("a.1", Piece(b"ab", 0, 6), 0) is None
    with pytest.raises(Unavailable):
        unfinished.join("a.1", Piece(b"ef", 4, 6), 0)
    assert unfinished.join("a.1", Piece(b"cdef", 2, 6), 0) == b"abcdef"


@pytest.mark.parametrize("starts", list(permutations((0, 2, 4))))
def test_pieces_that_replicas_pass_on_may_move_in_any_order_but_only_once(starts):
    unfinished, whole = Unfinished(), b"abcdef"
    unfinished.allows_overtaking = True
    unfinished.keep("a.2", whole, 0)

    joined = [unfinished.join("a.1", Piece(whole[n : n + 2], n, 6), 0) for n in starts]
    read = [unfinished.read("a.2", n, n + 2, 0) for n in starts for _ in range(2)]

    assert joined == [None, None, whole]
    assert read == [piece for n in starts for piece in (whole[n : n + 2], b"")]


def test_a_principal_that_fills_the_room_loses_it_to_others_and_gets_no_more():
    unfinished = Unfinished(room=4 * MIB)
    for ticket in range(4):
        unfinished.keep(f"greedy.{ticket}", bytes(MIB), 0)
    with pytest.raises(Unavailable):
        unfinished.join("greedy.4", Piece(b"x", 0, MIB), 0)

    unfinished.keep("modest.0", b"m" * MIB, 0)

    assert unfinished.read("modest.0", 0, 1, 0) == b"m"
    assert [len(unfinished.read(f"greedy.{n}", 0, 1, 0)) for n in range(4)] == [1, 1, 1, 0]


def test_a_reply_that_waits_behind_another_is_kept_and_an_abandoned_one_is_not():
    unfinished = Unfinished()
    for inbox in ("a.abandoned", "a.read", "a.waiting", "b.abandoned"):
        unfinished.keep(inbox, b"reply", 0)
    unfinished.read("a.read", 0, 1, 20)

    unfinished.keep("c.new", b"reply", 40)

    assert unfinished.read("a.waiting", 0, 5, 40) == b"reply"
    assert unfinished.read("a.abandoned", 0, 5, 40) == b""
    assert unfinished.read("b.abandoned", 0, 5, 40) == b""


@pytest.mark.parametrize(
    ("size", "jobs_per_second", "queue"),
    [(KIB, 0.1, 32), (16 * KIB, 10, 8), (16 * KIB, 400, 256), (3 * MIB, 0.1, 0)],
)
def test_bulky_jobs_are_queued_only_as_fast_as_they_have_been_finished(
    size, jobs_per_second, queue
):
    traffic = Traffic()
    for job in range(1000):
        traffic.note(size, job / jobs_per_second)
    assert traffic.longest_queue() == queue
