"""A ready output model for research work."""

from typing import Annotated

from pydantic import Field

from bidproof.protocol.base import StrictModel

Sentence = Annotated[str, Field(pattern=r"\S")]


class Report(StrictModel):
    """Findings with the evidence behind them. No field may be empty, and none may be added."""

    title: Sentence
    summary: Sentence
    findings: list[Sentence] = Field(min_length=1)
    evidence_ids: list[Sentence] = Field(min_length=1)
