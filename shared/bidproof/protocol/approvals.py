"""A task with `approval` waits until a person has approved it. One approval serves one revision."""

from datetime import datetime

from pydantic import Field

from bidproof.protocol.base import Message

# The options of its decision.
APPROVE, REFUSE = "approve", "refuse"
WAITING, APPROVED, WITHDRAWN = "waiting", "approved", "withdrawn"
# Also the failure class of the task that a refusal cancels.
REFUSED = "refused"

# A plain `approval-` would clash with the ids that people give their own decisions.
ID_PREFIX = "approval-of-"


def approval_id(number: int, revision: int) -> str:
    return f"{ID_PREFIX}{number}-{revision}"


class Approval(Message):
    """The decision that a task was held on, and what came of it."""

    decision: str
    status: str = Field(description="waiting, approved, refused or withdrawn")
    by: str | None = Field(None, description="Who responded")
    reviewed_by: str | None = Field(None, description="Who accepted that response")
    at: datetime | None = Field(None, description="When it was reviewed")

    @property
    def words(self) -> str:
        """Such as `approved by ann, reviewed by bob`."""
        if self.by is None:
            return self.status
        if self.by == self.reviewed_by:
            return f"{self.status} and reviewed by {self.by}"
        return f"{self.status} by {self.by}, reviewed by {self.reviewed_by}"
