"""What a decision asks, and the field types of all that is written about it."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from bidproof.protocol.base import Id, StrictModel, Text, without_nul

MAX_OPTIONS = 50
MAX_PROSE_CHARS = 20_000

Status = Literal[
    "open", "pending_review", "accepted", "needs_reconsideration", "completed", "withdrawn"
]
NEEDS_ATTENTION: tuple[Status, ...] = ("open", "needs_reconsideration")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


def _distinct(options: list["Option"]) -> list["Option"]:
    if len({option.id for option in options}) < len(options):
        raise ValueError("two options have the same id")
    return options


DecisionId = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.:-]{0,199}$")]
Revision = Annotated[int, Field(ge=1, lt=2**31, strict=True)]
Line = Annotated[Id, AfterValidator(_not_blank)]
Prose = Annotated[str, Field(max_length=MAX_PROSE_CHARS), AfterValidator(without_nul)]
Statement = Annotated[Prose, AfterValidator(_not_blank)]
Evidence = Annotated[list[Annotated[Text, AfterValidator(_not_blank)]], Field(max_length=20)]
# Room for `requester/id`.
TaskName = Annotated[str, Field(min_length=1, max_length=264), AfterValidator(without_nul)]


class Form(StrictModel):
    """Is sent as it was written, since a field left out may mean something else than null."""

    def to_json(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self, exclude_unset=True)

    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)


class Option(Form):
    id: Line
    label: Line
    description: Text = ""


Options = Annotated[list[Option], Field(max_length=MAX_OPTIONS), AfterValidator(_distinct)]


class Definition(Form):
    title: Line
    question: Statement
    summary: Prose = ""
    options: Options = Field(default_factory=list)
    requires_authorization: bool = Field(False, description="The review is always a separate act")
    task_id: TaskName | None = None
    supersedes_id: DecisionId | None = None
