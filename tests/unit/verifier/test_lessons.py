"""The trust model learns from cases in the order in which they began."""

from bidproof_verifier.rules.lessons import Lesson, Lessons
from bidproof_verifier.trust import Said, Witness


def lesson(number, *labels, scope="work/ann"):
    said = [Said(Witness(f"a{n}", f"o{n}", None, ""), label) for n, label in enumerate(labels)]
    return Lesson(str(number), scope, f"t{number}", said, 0)


def due(lessons, *under_way):
    return [each.task for each in lessons.due(lambda number: number in under_way)]


def begun(count):
    lessons = Lessons()
    for number in range(1, count + 1):
        lessons.expect("work/ann", number)
    return lessons


def test_a_case_that_ends_early_waits_for_those_before_it():
    lessons = begun(3)
    lessons.add(3, lesson(3, "x", "x"))
    assert due(lessons, 1, 2) == []

    lessons.add(1, lesson(1, "x", "x"))
    assert due(lessons, 2) == ["t1"]

    lessons.add(2, lesson(2, "x", "y"))
    assert due(lessons) == ["t2", "t3"]
    assert not lessons.held


def test_a_case_that_is_stuck_holds_back_none_and_still_teaches_when_it_ends():
    lessons = begun(2)
    lessons.add(2, lesson(2, "x", "x"))
    assert due(lessons) == ["t2"]

    lessons.add(1, lesson(1, "x", "x"))
    assert due(lessons) == ["t1"]


def test_one_requester_holds_back_nothing_of_another():
    lessons = begun(1)
    lessons.add(2, lesson(2, "x", "x", scope="work/bob"))

    assert due(lessons, 1) == ["t2"]


def test_a_case_is_waited_for_through_a_bounded_number_of_others():
    lessons = begun(1)
    for number in range(2, 5002):
        lessons.add(number, lesson(number, "x", "x"))

    assert len(due(lessons, 1)) == 5000


def test_a_dissent_that_is_held_back_survives_a_restart():
    before, after = begun(2), Lessons()
    before.add(2, lesson(2, "x", "y"))
    for row in before.held.written.values():
        after.held.remember(row)
    after.restore()

    assert due(after) == ["t2"]
