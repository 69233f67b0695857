"""A task as its requester writes it."""

import uuid
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field, model_validator

from bidproof.errors import Invalid, TooLarge
from bidproof.protocol.base import Capability, Credits, Id, Name, Score, Seconds, StrictModel, Text
from bidproof.protocol.campaign_turns import TurnOf
from bidproof.protocol.compare import EXACT, Compare
from bidproof.protocol.files import Files
from bidproof.protocol.json_values import canonical, checked, sha256
from bidproof.protocol.limits import KIB, MAX_EXPECTED_BYTES, MAX_NEEDS
from bidproof.protocol.output_classes import as_schema
from bidproof.protocol.pointer_fit import check_pointers
from bidproof.protocol.publishable import publishable
from bidproof.protocol.schemas import Schema, check_schema

Status = Literal[
    "blocked", "pending", "running", "verifying", "disputed", "accepted", "failed", "cancelled"
]
FINAL = frozenset({"accepted", "failed", "cancelled"})
# Nothing more happens to these without a person.
SETTLED = FINAL | {"disputed"}

FailureClass = Literal[
    "policy_rejection",
    "execution_error",
    "invalid_input",
    "invalid_output",
    "dependency_failure",
    "timeout",
    "verification_rejected",
    "too_few_verifiers",
]
# A dispute of these classes only went unchecked, so other agents or another try may settle it.
UNCHECKED = frozenset({"timeout", "too_few_verifiers"})


class Verify(StrictModel):
    """How a result is checked before it is accepted."""

    method: Literal["recompute", "review", "both", "none"] = "recompute"
    min_verifiers: int = Field(2, ge=1, le=100)
    threshold: float = Field(0.5, ge=0.5, le=1)
    max_verifiers: int = Field(5, ge=1, le=100)
    on_tie: Literal["reject", "majority"] = "reject"
    wait: Seconds = 600
    compare: Compare = Field(default_factory=lambda: EXACT)
    confidence: float | None = Field(None, gt=0.5, lt=1)
    on_dispute: Literal["decision", "fail"] = "decision"

    @model_validator(mode="before")
    @classmethod
    def _point_to_compare(cls, given: Any) -> Any:
        for name in given if isinstance(given, dict) else ():
            if name in Compare.model_fields:
                raise ValueError(f'{name} belongs under compare: {{"compare": {{"{name}": ...}}}}')
        return given

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        if self.confidence and self.method != "recompute":
            raise ValueError(f"confidence needs the method recompute, not {self.method}")
        if self.compare.by_field and (self.confidence or self.method != "recompute"):
            raise ValueError(
                "compare.by_field is a vote among recomputed answers, so it goes with neither "
                "confidence nor another method. --accuracy certifies its results"
            )
        if self.max_verifiers < self.min_verifiers and not self.confidence:
            raise ValueError(
                f"min_verifiers is {self.min_verifiers}, so max_verifiers "
                f"({self.max_verifiers}) must be at least that"
            )
        return self

    @property
    def checks(self) -> int:
        """The runs that checking a result is expected to take."""
        return self.min_verifiers * (self.recomputes + self.reviews)

    @property
    def recomputes(self) -> bool:
        return self.method in ("recompute", "both")

    @property
    def reviews(self) -> bool:
        return self.method in ("review", "both")


# Pydantic would copy a plain default for every task.
DEFAULT_VERIFY = Verify()


def _not_a_number(deadline: Any) -> Any:
    # Pydantic would read 3600 as a moment in 1970.
    if str(deadline).replace(".", "", 1).isdigit():
        raise ValueError("must be a time in RFC 3339, such as 2030-01-31T17:00:00Z")
    return deadline


def _exists_in_utc(moment: datetime) -> datetime:
    try:
        moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("must lie within the years 1 to 9999 in UTC") from None
    return moment


Moment = Annotated[
    AwareDatetime,
    Field(strict=False),
    BeforeValidator(_not_a_number),
    AfterValidator(_exists_in_utc),
]


def _a_question(text: str) -> str:
    # A cell that says `no` would otherwise be asked as a question.
    if text.strip().lower() in ("", "true", "false", "yes", "no", "0", "1"):
        raise ValueError("must be the question to ask, such as 'Send this refund?', or be left out")
    return text


# The bases of a result that a person or a reviewer gave, and of any that no vote chose.
DECIDED = frozenset({"decision", "review"})
CHOSEN = DECIDED | {"known", "certificate"}


class Reuse(StrictModel):
    """Makes a task a row of a batch, so that an agent may repeat an answer that it has kept."""

    row: Id | None = Field(None, description="The row's name, if that is not the task's id")
    replaces: Id | None = Field(None, description="The row's last task. Its agents are asked first")
    fresh: Id | None = Field(None, description="Reuse only answers given under this same text")
    lineup: Id | None = Field(None, description="A hash of the agents on offer when it was made")


class Terms(StrictModel):
    """All that a task says besides its id and input."""

    capability: Capability
    needs: list[Id] = Field(default_factory=list)
    for_each: Text | None = Field(
        None, description="A JSON pointer to a list in its need's output. Each item gets a child"
    )
    approval: Annotated[Text, AfterValidator(_a_question)] | None = Field(
        None, description="A question. The task stays blocked until a person approves it"
    )
    parent: Id | None = None
    objective: Text | None = None
    submission: Id | None = None
    min_score: Score = 0
    max_price: Credits | None = None
    agent: Name | None = None
    pool: Name | None = None
    reference: Name | None = Field(None, description="An agent that is kept out, to review later")
    priority: int = Field(0, ge=-(10**9), le=10**9)
    timeout: Seconds = Field(600, gt=0)
    deadline: Moment | None = None
    max_rounds: int = Field(5, ge=1, le=100)
    output_schema: Schema | None = None
    files: Files = Field(default_factory=dict)
    expected: Any = Field(None, description="The known right output. No agent ever sees it")
    campaign: TurnOf | None = None
    reuse: Reuse | None = None
    verify: Verify = Field(default_factory=lambda: DEFAULT_VERIFY)

    @model_validator(mode="after")
    def _check_terms(self) -> Self:
        if self.needs:
            self._check_needs()
        if self.for_each is not None:
            self._check_for_each(self.for_each)
        if self.expected is not None:
            self._check_expected()
        return self

    def _check_needs(self) -> None:
        if len(self.needs) > MAX_NEEDS:
            raise TooLarge(f"needs names {len(self.needs):,} tasks; the limit is {MAX_NEEDS:,}")
        if len(set(self.needs)) < len(self.needs):
            raise ValueError("needs names a task twice")

    def _check_for_each(self, pointer: str) -> None:
        if pointer[:1] not in ("", "/"):
            raise ValueError("for_each must be a JSON pointer, such as /pages, or /* for the whole")
        if len(self.needs) != 1:
            raise ValueError("for_each takes its list from one task, so needs must name just that")
        for field in ("expected", "campaign"):
            if getattr(self, field) is not None:
                raise ValueError(f"{field} is for one task, so it cannot go with for_each")

    def _check_expected(self) -> None:
        if not self.verify.recomputes:
            raise ValueError("expected needs the method recompute or both")
        if len(canonical(self.expected, "expected")) > MAX_EXPECTED_BYTES:
            raise TooLarge(f"expected passes the limit of {MAX_EXPECTED_BYTES // KIB} KiB")
        try:
            self.verify.compare.compared_part(self.expected)
        except Invalid as error:
            raise ValueError(f"expected: {error}") from None


class Task(Terms):
    """One piece of work. The same id with the same content is the same task."""

    id: Id = Field(default_factory=lambda: uuid.uuid4().hex)
    input: Any = None
    # Not in `Terms`: what is stored must load, even if it would be refused today.
    output_schema: (
        Annotated[Schema, BeforeValidator(as_schema), AfterValidator(check_schema)] | None
    ) = None

    @model_validator(mode="after")
    def _check_task(self) -> Self:
        # Spelling it is the check. Kept by hand, since `cached_property` takes a lock in 3.11.
        vars(self)["canonical_input"] = checked(self.input, "input")
        if self.for_each is not None:
            self._check_no_input()
        if self.output_schema is not None:
            check_pointers(self.verify.compare, self.output_schema)
        if self.campaign:
            self._check_turn()
        return self

    def _check_no_input(self) -> None:
        # A table gives each row all of the input's columns, if only as empty cells.
        given = self.input.values() if isinstance(self.input, dict) else [self.input]
        if any(part not in (None, "") for part in given):
            raise ValueError("with for_each, each item is an input; leave out the task's own")

    def _check_turn(self) -> None:
        for field in ("id", "capability"):
            try:
                publishable(getattr(self, field))
            except ValueError as error:
                raise ValueError(f"the {field} of a campaign's task {error}") from None

    @cached_property
    def canonical_input(self) -> bytes:
        return checked(self.input, "input")

    @cached_property
    def stated_terms(self) -> dict[str, Any]:
        """The terms that differ from their defaults, so that a new field changes no old task."""
        return self.model_dump(mode="json", exclude={"id", "input"}, exclude_defaults=True)

    @cached_property
    def fingerprint(self) -> str:
        """Names the content: all but the id, and the batch that it came in."""
        terms = {key: value for key, value in self.stated_terms.items() if key != "submission"}
        return sha256(canonical(terms) + self.canonical_input)


def needed_first(needs: Mapping[str, Sequence[str]]) -> list[str]:
    """Order ids so that each follows those that it needs. A cycle is refused."""
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        cycle = " -> ".join(map(repr, error.args[1][::-1][:10]))
        raise Invalid(f"needs form a cycle: {cycle}") from None
