"""A pydantic class as `output_schema`."""

from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Literal

import pytest
from pydantic import BaseModel, Field, RootModel, computed_field

from bidproof import Invalid, Task
from bidproof.protocol.output_classes import as_instance
from bidproof.protocol.schemas import check_output
from bidproof_executor.handlers.llm.schemas import response_formats


class Label(BaseModel, extra="forbid"):
    label: Literal["bug", "billing"]


class Mood(Enum):
    CALM = "calm"


class Rich(BaseModel, extra="forbid", strict=True):
    at: datetime
    took: timedelta
    price: Decimal
    mood: Mood
    pair: tuple[int, str]
    labels: list[Label]
    note: str | None = Field(None, alias="Note")
    score: float = Field(0, ge=0, serialization_alias="Score")

    @computed_field
    @property
    def count(self) -> int:
        return len(self.labels)


class Tree(BaseModel):
    children: list["Tree"] = []


RICH = Rich(
    at=datetime(2030, 1, 31),
    took=timedelta(seconds=5),
    price=Decimal("19.90"),
    mood=Mood.CALM,
    pair=(1, "a"),
    labels=[Label(label="bug")],
    Note="n",
    score=0.5,
)


def schema_of(kind):
    return Task.from_python({"capability": "work", "output_schema": kind}).output_schema


@pytest.mark.parametrize("instance", [RICH, Tree(children=[Tree()]), RootModel[list[int]]([1])])
def test_an_instance_meets_the_schema_of_its_class_and_is_read_back_equal(instance):
    output = instance.model_dump(mode="json", by_alias=True)

    check_output(schema_of(type(instance)), output)

    assert as_instance(type(instance), output) == instance


def test_the_schema_refuses_another_value_and_asks_for_no_computed_field():
    with pytest.raises(Invalid, match="label"):
        check_output(schema_of(Label), {"label": "other"})
    assert "count" not in schema_of(Rich)["required"]


def test_a_model_is_held_strictly_to_a_closed_class():
    assert response_formats("json_schema", schema_of(Label))[0]["json_schema"]["strict"]


def test_a_class_that_has_no_schema_is_refused_by_name():
    class Odd(BaseModel):
        function: Callable[[], None]

    with pytest.raises(Invalid, match="Odd has no JSON Schema"):
        schema_of(Odd)
