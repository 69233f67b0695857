"""The rows that a certificate asks about, as a sheet for a person to fill in."""

from collections.abc import Iterator, Sequence
from typing import Any

from bidproof.batch.certify.certifier import Certifier
from bidproof.batch.certify.questions import Question
from bidproof.batch.certify.standing import Standing
from bidproof.batch.review_cells import CHOICE, KEY, OWN_ANSWER, ROW_KEYS, Filled, beside_input
from bidproof.batch.review_file import ReviewFile
from bidproof.certificates.requests import RowVerdict
from bidproof.common.text import counted
from bidproof.errors import Invalid, NotFound
from bidproof.protocol.json_values import canonical, sha256


async def take_reviews(certifier: Certifier, file: ReviewFile) -> list[str]:
    """Use what is filled in before an edit replaces its rows. Returns what to tell."""
    if all(filled.is_blank or not filled.key.startswith(ROW_KEYS) for *_, filled in file.rows()):
        return []
    try:
        standing = await certifier.look()
    except NotFound:  # the file has been renamed, and is not matched to its batch yet
        return []
    if verdicts := list(_verdicts(file, standing.questions)):
        await certifier.review(verdicts)
    return _taken(file, len(verdicts))


async def review_by_sheet(certifier: Certifier, file: ReviewFile) -> tuple[Standing, list[str]]:
    """Use what is filled in, list the rows that are asked about next, and return what to tell."""
    standing, used = await certifier.advance(), 0
    while verdicts := list(_verdicts(file, standing.questions)):
        await certifier.review(verdicts)
        standing, used = await certifier.advance_after_rechecks(), used + len(verdicts)
    return standing, _taken(file, used) + list_questions(file, standing.questions)


def list_questions(file: ReviewFile, questions: Sequence[Question]) -> list[str]:
    """Returns what to tell."""
    if not questions:
        return []
    with file.listing() as list_row:
        for question in questions:
            list_row(_key(question), _row(question))
    return [
        f"{file.path} has {counted(len(questions), 'row')} to review now. Put the right answer's "
        f"number under {CHOICE!r}, or fill in {OWN_ANSWER!r}. Save it, and run the same "
        "command again"
    ]


def _taken(file: ReviewFile, count: int) -> list[str]:
    return [f"{file.path}: {counted(count, 'review')} taken"] * bool(count)


def _verdicts(file: ReviewFile, questions: Sequence[Question]) -> Iterator[RowVerdict]:
    asked = {_key(question): question for question in questions}
    outputs: dict[str, tuple[int, Any]] = {}
    for line, _, filled in file.rows():
        if filled.is_blank or not (question := asked.get(filled.key)):
            continue
        try:
            output = _output(filled, question)
            first, earlier = outputs.setdefault(filled.key, (line, output))
            if earlier != output:
                raise Invalid(f"line {first} gives the same row another answer")
        except Invalid as error:
            raise Invalid(f"{file.path}: line {line}: {error}") from None
        yield question.verdict(output)


def _output(filled: Filled, question: Question) -> Any:
    choices = {str(number): output for number, output in enumerate(question.options, 1)}
    for number, shown in zip(list(choices), question.shown, strict=True):
        if isinstance(shown, str):
            choices.setdefault(shown.casefold(), choices[number])
    if filled.choice:
        return choices[filled.chosen(choices)]
    return question.short.read(filled.own_answer)


def _key(question: Question) -> str:
    return ROW_KEYS + sha256(canonical([question.id, question.input, question.shown]))[:16]


def _row(question: Question) -> dict[str, Any]:
    own = {f"answer {number}": shown for number, shown in enumerate(question.shown, 1)}
    return beside_input(question.input, own | {CHOICE: "", OWN_ANSWER: "", KEY: _key(question)})
