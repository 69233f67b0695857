"""A row that is put to a reviewer does not show whether the agents agreed."""

from bidproof.batch.certify.questions import Questions
from bidproof.batch.certify.rows import Row
from bidproof.protocol.tasks import Terms
from bidproof.protocol.views import Answer, TaskView

TERMS = Terms.from_python({"capability": "add", "verify": {"compare": {"only": ["/sum"]}}})


def row(number, *sums):
    answers = [
        Answer(agent=a, owner=a, round=1, output={"sum": s, "why": "so"}, result_hash=str(s))
        for a, s in zip("abc", sums, strict=True)
    ]
    names = {"id": str(number), "requester": "ana", "capability": "add", "status": "disputed"}
    return Row.of(TaskView(**names, round=1, revision=1, input=number, answers=answers), TERMS)


def shown(rows):
    questions = Questions(rows)
    return [questions.about(each, None).shown for each in rows]


def test_every_row_offers_as_many_short_answers_whether_or_not_the_agents_agreed():
    rows = [row(n, n, n, n) for n in range(50)] + [row(50, 50, 50, 99), row(51, 51, 98, 97)]

    for number, options in enumerate(shown(rows)):
        assert number in options
        assert len(set(options)) == 3


def test_a_new_row_changes_the_options_of_few_others():
    rows = [row(n, n, n, n) for n in range(200)]

    before, after = shown(rows), shown([*rows, row(200, 200, 200, 200)])

    assert sum(old != new for old, new in zip(before, after, strict=False)) <= 10


def test_long_answers_of_other_rows_are_not_given_to_read():
    rows = [row(n, *[f"{n} " * 100] * 3) for n in range(50)]

    assert {len(options) for options in shown(rows)} == {1}
