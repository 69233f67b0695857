"""A row as a reviewer sees it: with no sign of who said what, or of why it is asked about."""

from bisect import bisect
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bidproof.batch.certify.rows import Row
from bidproof.batch.short_answers import ShortAnswers
from bidproof.certificates.requests import RowVerdict
from bidproof.errors import Invalid
from bidproof.protocol.files import FileRef, content_hash
from bidproof.protocol.json_values import canonical

# One key each.
_MOST_LABELS = 9
_ROWS_PER_LABEL = 4
# A row is filled up to this many with other rows' answers, if those are quick to read.
_FILLED_TO = 4
_DECOY_BYTES = 80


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
    """Where a batch has few labels, every row offers all of them, in one order.

    Otherwise other rows' answers fill a row up, since a lone one would show that all agents agreed.
    """

    def __init__(self, rows: Sequence[Row]) -> None:
        self._examples = {
            label: option.output for row in rows for label, option in row.options.items()
        }
        kinds = {(row.terms.capability, canonical(row.terms.output_schema)) for row in rows}
        few = min(_MOST_LABELS, len(rows) // _ROWS_PER_LABEL)
        self._is_closed = len(kinds) == 1 and len(self._examples) <= few
        # In the order of their hashes, so that a row keeps its own when other rows change.
        given = {label for row in rows for label in row.labels.values()}
        self._decoys = sorted(given) if len(kinds) == 1 else []
        self._least = min(_FILLED_TO, max((len(row.labels) for row in rows), default=0))
        self._any = {row.terms.capability: o.output for row in rows for o in row.options.values()}

    def about(self, row: Row, preferred: str | None) -> Question:
        terms, compare = row.terms, row.terms.verify.compare
        options = {label: option.output for label, option in row.options.items()}
        like = [self._any[terms.capability]] if terms.capability in self._any else []
        given = [*options.values(), *(self._examples.values() if self._is_closed else ())]
        short = ShortAnswers(given or like, compare, terms.output_schema, are_all=self._is_closed)
        if short.has_field or not compare.leaves_parts_out:
            wanted = len(self._examples) if self._is_closed else self._least
            for label in self._examples if self._is_closed else self._decoys_for(row):
                if len(options) < wanted and label not in options:
                    with suppress(Invalid):  # the schema ties it to another part
                        options |= self._borrowed(label, short)
        ordered = sorted(options.values(), key=lambda o: canonical(short.shorten(o)).lower())
        return Question(row.id, row.task.input, row.task.files, ordered, short, preferred)

    def _decoys_for(self, row: Row) -> list[str]:
        decoys = self._decoys
        start = bisect(decoys, content_hash(canonical(row.task.input), row.task.files))
        count = min(len(decoys), 2 * _FILLED_TO)
        return [decoys[(start + step) % len(decoys)] for step in range(count)]

    def _borrowed(self, label: str, short: ShortAnswers) -> dict[str, Any]:
        """Another row's answer as one to this row, unless it would not pass for that."""
        example = self._examples[label]
        if not short.fits(example):
            return {}
        shown = short.shorten(example)
        is_brief = self._is_closed or len(canonical(shown)) <= _DECOY_BYTES
        return {label: short.lengthen(shown)} if is_brief else {}
