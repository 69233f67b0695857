"""What a consulting agent is told, and what it says. It also says `request_facts`."""

from typing import Self

from pydantic import Field, model_validator

from bidproof.decisions.definition import DecisionId, Statement
from bidproof.decisions.views import Decision, Fact, ThreadMessage
from bidproof.protocol.base import Id, Message, Text


class Consultation(Message):
    """Is told as `consultation`, again and again until claimed. A thread asks one at a time."""

    decision: Decision
    thread_id: str
    message: ThreadMessage
    thread: list[ThreadMessage] = Field(description="The earlier messages; the latest, if many")
    facts: list[Fact]


class ClaimMessage(Message):
    """The verb `claim_message`. Repeat it while working, or the message becomes `uncertain`.

    A conflict means that it is finished, or another's: stop.
    """

    id: DecisionId
    message_id: Id
    claim: Id = Field(description="Made up for this attempt, so that two processes never both win")


class Claimed(Message):
    heartbeat_seconds: float
    lease_seconds: float


class ReplyToMessage(ClaimMessage):
    """The verb `reply_message`. It completes the message, even one that has become `uncertain`."""

    text: Statement | None = None
    error: Text | None = Field(None, description="In place of a text: why there is none")

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if (self.text is None) == (self.error is None):
            raise ValueError("a reply has either a text or an error")
        return self
