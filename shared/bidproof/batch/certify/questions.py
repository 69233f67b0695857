"""A row as a reviewer sees it: with no sign of who said what, or of why it is asked about."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bidproof.batch.certify.rows import Row
from bidproof.batch.short_answers import ShortAnswers
from bidproof.certificates.requests import RowVerdict
from bidproof.errors import Invalid
from bidproof.protocol.files import FileRef
from bidproof.protocol.json_values import canonical

# One key each.
_MOST_LABELS = 9
_ROWS_PER_LABEL = 4


@dataclass(frozen=True)
class Question:
    id: str
    input: Any
    files: dict[str, FileRef]
    # Whole outputs. `short` shows them, and reads one that is typed.
    options: list[Any]
    short: ShortAnswers
    # The hash of its frozen answer, which is not for the reviewer's eyes.
    preferred: str | None

    @property
    def shown(self) -> list[Any]:
        return list(map(self.short.shorten, self.options))

    def verdict(self, output: Any) -> RowVerdict:
        return RowVerdict(id=self.id, output=output, preferred=self.preferred)


class Questions:
    """Where a batch has few labels, every row offers all of them, in one order."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._examples = {
            label: option.output for row in rows for label, option in row.options.items()
        }
        kinds = {(row.terms.capability, canonical(row.terms.output_schema)) for row in rows}
        few = min(_MOST_LABELS, len(rows) // _ROWS_PER_LABEL)
        self._is_closed = len(kinds) == 1 and len(self._examples) <= few
        self._any = {row.terms.capability: o.output for row in rows for o in row.options.values()}

    def about(self, row: Row, preferred: str | None) -> Question:
        terms, compare = row.terms, row.terms.verify.compare
        options = {label: option.output for label, option in row.options.items()}
        like = [self._any[terms.capability]] if terms.capability in self._any else []
        given = [*options.values(), *(self._examples.values() if self._is_closed else ())]
        short = ShortAnswers(given or like, compare, terms.output_schema)
        if self._is_closed and (short.has_field or not (compare.only or compare.ignore)):
            for label in self._examples.keys() - options.keys():
                with suppress(Invalid):  # the schema ties it to another part, so it must be typed
                    options[label] = short.lengthen(short.shorten(self._examples[label]))
        ordered = sorted(options.values(), key=lambda o: canonical(short.shorten(o)).lower())
        return Question(row.id, row.task.input, row.task.files, ordered, short, preferred)
