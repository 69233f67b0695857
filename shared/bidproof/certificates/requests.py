"""What a requester asks of the ledger to certify a submission, and the replies."""

from typing import Any

from pydantic import Field

from bidproof.certificates.records import (
    MAX_ATTEMPTS,
    MAX_ROWS,
    AttemptPlan,
    Frozen,
    Goal,
    Logged,
    RowReview,
)
from bidproof.protocol.base import Id, Message, Name, StrictModel
from bidproof.protocol.limits import MAX_PAGE_ITEMS
from bidproof.protocol.requests import Position

# The ledger reads all their answers.
MAX_RULINGS = 100


class AskCertification(StrictModel):
    submission: Id
    requester: Name | None = Field(None, description="Whose it is. Only an admin may name another")


class Aim(AskCertification):
    goal: Goal


class AskFrozen(AskCertification):
    attempt: int = Field(ge=1, le=MAX_ATTEMPTS)
    page: int = Field(ge=0, le=MAX_ROWS // MAX_PAGE_ITEMS)


class Freeze(AskFrozen):
    """Stores a page of the rows of the next attempt, and drops all later ones."""

    rows: list[Frozen] = Field(min_length=1, max_length=MAX_PAGE_ITEMS)


class FrozenPage(Message):
    rows: list[Frozen]


class OpenAttempt(AskCertification):
    number: int = Field(ge=1, le=MAX_ATTEMPTS)
    plan: AttemptPlan


class RowVerdict(StrictModel):
    """What is right for a row: an output, or that of the reference agent's task."""

    id: Id
    output: Any = None
    reference_task: Id | None = None
    preferred: Id | None = Field(None, description="The hash of the answer to take, if it agrees")


class ReviewRows(AskCertification):
    verdicts: list[RowVerdict] = Field(max_length=MAX_RULINGS)


class Conclude(AskCertification):
    """Has the ledger repeat the rule for the last attempt, and log how many rows stand."""


class LetStand(AskFrozen):
    """Gives rows of one page, which the conclusion lets stand, their frozen answers."""

    result_hashes: dict[Id, Id] = Field(max_length=MAX_RULINGS, description="By task")


class AskReviews(AskCertification):
    start: Position = 0


class ReviewPage(Message):
    reviews: list[RowReview]


class RowsDigest(Message):
    digest: str = Field(description="It changes whenever a row of the submission does")


class CloseAttempts(AskCertification):
    """Logs how many attempts and reviews there are, unless the last such entry still says so."""


class Proven(Logged):
    proof: list[str] = Field(description="Of inclusion, in base64")


class Proofs(Message):
    attempts: list[Proven]
    closing: Proven
    checkpoint: str
