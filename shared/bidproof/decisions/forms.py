"""What people write about one decision. `requests` adds the decision's id, for the bus."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from bidproof.decisions.definition import (
    DecisionId,
    Definition,
    Evidence,
    Form,
    Line,
    Options,
    Prose,
    Revision,
    Statement,
    TaskName,
)
from bidproof.errors import TooLarge
from bidproof.protocol.base import Id, Name
from bidproof.protocol.json_values import canonical
from bidproof.protocol.limits import MIB
from bidproof.protocol.tokens import DAY_SECONDS

CREDENTIAL_SECONDS = 7 * DAY_SECONDS

_CLEARABLE = {"task_id", "supersedes_id"}


class Write(Form):
    expected_revision: Revision = Field(description="Only a patch raises the revision")
    idempotency_key: Id = Field(description="A repeat returns the first answer")


class Patch(Write):
    """A field that is left out stays as it is. Null clears `task_id` or `supersedes_id`."""

    reason: Statement
    title: Line | None = None
    question: Statement | None = None
    summary: Prose | None = None
    options: Options | None = None
    requires_authorization: bool | None = None
    task_id: TaskName | None = None
    supersedes_id: DecisionId | None = None

    @property
    def changes(self) -> dict[str, Any]:
        named = (name for name in Definition.model_fields if name in self.model_fields_set)
        return {name: getattr(self, name) for name in named}

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.changes:
            raise ValueError(f"a patch needs one of {', '.join(Definition.model_fields)}")
        for name, value in self.changes.items():
            if value is None and name not in _CLEARABLE:
                raise ValueError(f"{name} cannot be null")
        return self


class Response(Write):
    option_id: Line | None = None
    text: Prose = ""
    output: Any = Field(None, description="In a dispute, the right output, in place of an option")
    fields: dict[str, Any] | None = Field(
        None, description="In a dispute about fields, the right value of each by its pointer"
    )

    @property
    def has_output(self) -> bool:
        """Null is an output like any other, so it is the field's presence that counts."""
        return "output" in self.model_fields_set

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.has_output and self.option_id:
            raise ValueError("give an option or an output, not both")
        if self.fields is not None and (self.has_output or self.option_id):
            raise ValueError("give fields, or else an option or an output")
        if not (self.option_id or self.text.strip() or self.has_output or self.fields):
            raise ValueError("a response needs an option_id, a text or both")
        if (size := len(canonical(self.fields or self.output, "output"))) > MIB:
            raise TooLarge(f"output is {size:,} bytes of JSON; the limit is 1 MiB")
        return self


class Review(Write):
    verdict: Literal["accept", "reconsider"]
    reason: Statement
    impact: Prose = ""
    execution_plan: Prose = ""
    response_id: Id | None = Field(None, description="Refuse if another response has replaced it")


class Completion(Write):
    conclusion: Statement
    handoff: Prose = ""
    evidence: Evidence = Field(default_factory=list)


class ArchiveReceipt(Write):
    thread_id: Line
    evidence: Evidence = Field(default_factory=list, description="Where the thread is kept")


class Binding(Write):
    consultant: Name
    thread_id: Line


class Lifetime(Form):
    """Of a consultant's credential."""

    seconds: float = Field(CREDENTIAL_SECONDS, gt=0, le=366 * DAY_SECONDS)


class Question(Form):
    """A message to the bound consultant. It may name the binding, but no other."""

    client_key: Id
    text: Statement
    consultant: Name | None = None
    thread_id: Line | None = None


class Resolution(Form):
    """The way out for a message that the consultant has not finished."""

    message_id: Id
    action: Literal["retry", "abandon"]


class FactRequest(Form):
    client_key: Id
    question: Statement


class FactAnswer(Form):
    fact_id: Id
    answer: Statement
    evidence: Evidence = Field(min_length=1)
