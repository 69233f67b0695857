"""A dispute as a row of a review sheet, and what a person's entry in that row decides."""

from dataclasses import dataclass
from typing import Any

from bidproof.common.text import shortened
from bidproof.decisions.views import FAIL, RETRY, CompetingResult, Dispute
from bidproof.errors import Invalid
from bidproof.protocol.json_values import canonical, sha256
from bidproof.protocol.schemas import check_output
from bidproof.sheets.json_rows import parse_json
from bidproof.sheets.results import cell_text

CHOICE, OWN_ANSWER, KEY = "your choice", "your own answer", "review key"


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
        """The fields of `respond`."""
        if self.choice and self.own_answer:
            raise Invalid(f"fill in {CHOICE!r} or {OWN_ANSWER!r}, not both")
        if self.own_answer:
            output = _typed_output(self.own_answer, dispute)
            check_output(dispute.output_schema, output)
            return {"output": output}
        options = {str(n): result.option_id for n, result in enumerate(dispute.results, 1)}
        options |= {RETRY: RETRY, FAIL: FAIL}
        if option := options.get(self.choice.casefold().removeprefix("answer").strip()):
            return {"option_id": option}
        raise Invalid(
            f"{CHOICE!r} is {shortened(self.choice, 40)!r}, but must be one of "
            f"{', '.join(options)}. Write any other answer under {OWN_ANSWER!r}"
        )


def key_of(decision: str, dispute: Dispute) -> str:
    """Another market has decisions of the same ids, so this also covers what the row shows."""
    shown = [dispute.input, [[result.agents, result.output] for result in dispute.results]]
    return f"{decision}/{sha256(canonical(shown))[:8]}"


def row_of(place: str, input: Any, decision: str, dispute: Dispute) -> dict[str, Any]:
    field = _only_field(dispute)
    own: dict[str, Any] = {}
    for number, result in enumerate(dispute.results, 1):
        own[f"answer {number}"] = _shown(result, field)
        own[f"answer {number} by"] = " ".join(result.agents)
    own |= {CHOICE: "", OWN_ANSWER: "", "row": place, KEY: key_of(decision, dispute)}
    given = input if isinstance(input, dict) else {"input": input}
    return {f"input.{k}" if k.casefold() in own else k: v for k, v in given.items()} | own


def _shown(result: CompetingResult, field: str | None) -> Any:
    if result.output_omitted:
        return "(too large for a sheet: see the console)"
    output = result.output if field is None else result.output[field]
    return {"output": output, "files": list(result.files)} if result.files else output


def _only_field(dispute: Dispute) -> str | None:
    """If every answer is like `{"label": ...}`, the sheet shows and takes the label alone."""
    shapes = {tuple(r.output) if isinstance(r.output, dict) else () for r in dispute.results}
    return next(iter(shapes))[0] if [len(shape) for shape in shapes] == [1] else None


def _typed_output(cell: str, dispute: Dispute) -> Any:
    """It is text where the agents' answers are, and otherwise JSON."""
    field = _only_field(dispute)
    given = [_shown(result.model_copy(update={"files": {}}), field) for result in dispute.results]
    try:
        parsed = parse_json(cell.lower() if cell.lower() in ("true", "false") else cell)
    except Invalid as error:
        if not any(isinstance(value, str) for value in given):
            raise Invalid(f"{OWN_ANSWER!r} is {error}. Write it like the other answers") from None
        parsed = cell
    if field is not None and isinstance(parsed, dict) and list(parsed) == [field]:
        return parsed
    value = cell if all(isinstance(value, str) for value in given) else parsed
    return value if field is None else {field: value}
