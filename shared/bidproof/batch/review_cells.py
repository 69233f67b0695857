"""A dispute as a row of a review sheet, and what a person's entry in that row decides."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from bidproof.batch.field_cells import shown_value, typed_value
from bidproof.batch.short_answers import ShortAnswers
from bidproof.common.text import shortened
from bidproof.decisions.views import FAIL, RETRY, Dispute
from bidproof.errors import Invalid
from bidproof.protocol.fields import ContestedField
from bidproof.protocol.json_values import canonical, sha256
from bidproof.sheets.results import cell_text

CHOICE, OWN_ANSWER, KEY = "your choice", "your own answer", "review key"
# Begins the key of a row that a certificate asks about, and not that of a dispute.
ROW_KEYS = "row/"
_TOO_LARGE = "(too large for a sheet: see the console)"


@dataclass(frozen=True)
class Filled:
    """The cells of a row that are read back. The others are there for the person."""

    key: str
    choice: str
    own_answer: str

    @classmethod
    def of(cls, row: Any) -> "Filled":
        cells = {name.casefold(): cell for name, cell in row.items()}
        if missing := [name for name in (CHOICE, OWN_ANSWER, KEY) if name not in cells]:
            raise Invalid(
                f"there is no column {missing[0]!r}, so this is not a review sheet. "
                "Name a new file, and the disputes are written to it"
            )
        own_answer = cell_text(cells[OWN_ANSWER].strip())
        return cls(cells[KEY].strip(), cells[CHOICE].strip(), own_answer)

    @property
    def is_blank(self) -> bool:
        return not (self.choice or self.own_answer)

    @property
    def decision(self) -> str:
        return self.key.partition("/")[0]

    def response(self, dispute: Dispute) -> dict[str, Any]:
        """The fields of `respond`. Of a dispute about fields, it may give only one of those."""
        if dispute.fields:
            return self._response_on(dispute.fields[int(self.key.rpartition("/")[2])])
        if not self.choice:
            return {"output": _short_answers(dispute).read(self.own_answer)}
        options = {str(n): result.option_id for n, result in enumerate(dispute.results, 1)}
        options |= {RETRY: RETRY, FAIL: FAIL}
        return {"option_id": options[self.chosen(options)]}

    def _response_on(self, field: ContestedField) -> dict[str, Any]:
        if not self.choice:
            return {"values": {field.pointer: typed_value(field, self.own_answer)}}
        values = {str(number): given for number, given in enumerate(field.values, 1)}
        if (choice := self.chosen([*values, RETRY, FAIL])) in values:
            return {"values": {field.pointer: values[choice]}}
        return {"option_id": choice}

    def chosen(self, choices: Collection[str]) -> str:
        if self.own_answer:
            raise Invalid(f"fill in {CHOICE!r} or {OWN_ANSWER!r}, not both")
        typed = self.choice.casefold()
        for choice in (typed, typed.removeprefix("answer").strip()):
            if choice in choices:
                return choice
        raise Invalid(
            f"{CHOICE!r} is {shortened(self.choice, 40)!r}, but must be one of "
            f"{', '.join(choices)}. Write any other answer under {OWN_ANSWER!r}"
        )


def keys_of(decision: str, dispute: Dispute) -> list[str]:
    """One for each of its rows."""
    key = _key(decision, dispute)
    return [f"{key}/{place}" for place in range(len(dispute.fields))] or [key]


def rows_of(place: str, input: Any, decision: str, dispute: Dispute) -> list[dict[str, Any]]:
    """One for each contested field, or else one for the whole dispute."""
    if not dispute.fields:
        return [_row(place, input, decision, dispute)]
    rows = []
    for field, key in zip(dispute.fields, keys_of(decision, dispute), strict=True):
        own = {"field": field.pointer}
        for number, given in enumerate(field.values, 1):
            own[f"answer {number}"] = shown_value(given)
            own[f"answer {number} by"] = " ".join(given.agents)
        rows.append(beside_input(input, own | {CHOICE: "", OWN_ANSWER: "", "row": place, KEY: key}))
    return rows


def _key(decision: str, dispute: Dispute) -> str:
    """Another market has decisions of the same ids, so this also covers what the row shows."""
    shown = [dispute.input, [[result.agents, result.output] for result in dispute.results]]
    return f"{decision}/{sha256(canonical(shown))[:8]}"


def _row(place: str, input: Any, decision: str, dispute: Dispute) -> dict[str, Any]:
    short = _short_answers(dispute)
    in_full: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for number, result in enumerate(dispute.results, 1):
        output = result.output
        own[f"answer {number}"] = _TOO_LARGE if result.output_omitted else short.shorten(output)
        own[f"answer {number} by"] = " ".join(result.agents)
        if result.files:
            in_full[f"answer {number} in full"] = {"output": output, "files": list(result.files)}
        elif not result.output_omitted and short.hides_something(output):
            in_full[f"answer {number} in full"] = output
    own |= {CHOICE: "", OWN_ANSWER: "", **in_full, "row": place, KEY: _key(decision, dispute)}
    return beside_input(input, own)


def beside_input(input: Any, own: dict[str, Any]) -> dict[str, Any]:
    given = input if isinstance(input, dict) else {"input": input}
    return {f"input.{k}" if k.casefold() in own else k: v for k, v in given.items()} | own


def _short_answers(dispute: Dispute) -> ShortAnswers:
    given = [result.output for result in dispute.results if not result.output_omitted]
    return ShortAnswers(given, dispute.compare, dispute.output_schema)
