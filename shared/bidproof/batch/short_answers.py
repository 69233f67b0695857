"""Outputs as a person reads and types them: `billing` for `{"label": "billing", "why": "..."}`."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from bidproof.batch.labels import meant_label
from bidproof.errors import Invalid
from bidproof.protocol.compare import Compare
from bidproof.protocol.partial_outputs import whole_output
from bidproof.protocol.pointers import child_pointer
from bidproof.protocol.schemas import Schema, check_output
from bidproof.sheets.json_rows import parse_json


class ShortAnswers:
    """`given` are agents' outputs for the same kind of task, which show what one looks like.

    With `are_all` they hold every label that the batch has.
    """

    def __init__(
        self,
        given: Sequence[Any],
        compare: Compare,
        schema: Schema | None,
        *,
        are_all: bool = False,
    ) -> None:
        self._are_all = are_all
        self._given = given
        self._compare = compare
        self._schema = schema
        self._field = _only_field(given, compare)

    @property
    def has_field(self) -> bool:
        return self._field is not None

    def fits(self, output: Any) -> bool:
        """Whether it has the shape of those given."""
        return self._field is None or (isinstance(output, dict) and self._field in output)

    def shorten(self, output: Any) -> Any:
        return output if self._field is None else output[self._field]

    def hides_something(self, output: Any) -> bool:
        return self._field is not None and len(output) > 1

    def read(self, typed: str) -> Any:
        """The whole output. It is text where the agents' answers are, and otherwise JSON."""
        are_text = [isinstance(self.shorten(output), str) for output in self._given]
        try:
            parsed = parse_json(typed.lower() if typed.lower() in ("true", "false") else typed)
        except Invalid as error:
            if are_text and not any(are_text):
                raise Invalid(f"the answer is {error}. Write it like the other answers") from None
            parsed = typed
        if self._field is not None and isinstance(parsed, dict) and self._field in parsed:
            output = parsed
        else:
            output = self.lengthen(self._text(typed) if are_text and all(are_text) else parsed)
        check_output(self._schema, output)
        return output

    def _text(self, typed: str) -> str:
        labels = list(map(self.shorten, self._given)) if self._are_all else []
        with suppress(LookupError, TypeError):
            schema: Any = self._schema
            labels = (schema if self._field is None else schema["properties"][self._field])["enum"]
        texts = {label for label in labels if isinstance(label, str)}
        return meant_label(typed, texts) if texts else typed

    def lengthen(self, value: Any) -> Any:
        if self._field is None:
            return value
        return whole_output({self._field: value}, self._given, self._compare, self._schema)


def _only_field(given: Sequence[Any], compare: Compare) -> str | None:
    """The one field that is compared, or that there is."""
    if not given or not all(isinstance(output, dict) for output in given):
        return None
    fields = {field for output in given for field in output}
    pointers = {field: child_pointer("", field) for field in fields}
    if compare.only:
        fields = {field for field in fields if [pointers[field]] == list(compare.only)}
    else:
        fields = {field for field in fields if pointers[field] not in compare.ignore}
    field = fields.pop() if len(fields) == 1 else None
    return field if all(field in output for output in given) else None
