"""What the ledger keeps and logs of a batch's certification."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

from pydantic import Field, model_validator
from pydantic_core import to_json

from bidproof.certificates.rule import RISK
from bidproof.proofs.entries import salted
from bidproof.protocol.base import Id, Message, Name, StrictModel
from bidproof.protocol.limits import MAX_PAGE_ITEMS

# A certificate holds every row, and is read whole.
MAX_ROWS = 200_000
MAX_ATTEMPTS = 100


class Goal(StrictModel):
    """An accuracy to certify, or a sample to measure with."""

    accuracy: float | None = Field(None, gt=0, le=1)
    sample: int | None = Field(None, ge=1, le=MAX_ROWS)
    risk: float = Field(RISK, gt=0, le=0.5)
    reference: Name | None = Field(None, description="The agent that reviews, if no person does")

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if (self.accuracy is None) == (self.sample is None):
            raise ValueError("give an accuracy to certify or a sample to measure with, not both")
        return self

    @property
    def only_measures(self) -> bool:
        return self.accuracy is None

    def covers(self, wanted: "Goal") -> bool:
        """Whether reaching this one reaches that one too."""
        is_as_high = (self.accuracy or 0) >= (wanted.accuracy or 0)
        is_as_large = (self.sample or 0) >= (wanted.sample or 0)
        return is_as_high and is_as_large and self.risk <= wanted.risk


class Frozen(NamedTuple):
    """A row as it was before the draw, and the answer that it is to have."""

    id: Id
    input_hash: Id
    result_hash: Id
    revision: int
    was_accepted: bool


class RowReview(NamedTuple):
    id: str
    by: str
    input_hash: str
    result_hash: str


class AttemptPlan(Message):
    """The first `frozen` rows are drawn from. The others are taken as right."""

    goal: Goal
    rows: int = Field(ge=1, le=MAX_ROWS)
    frozen: int = Field(ge=0, le=MAX_ROWS)
    sample: int = Field(ge=0, le=MAX_ROWS)
    likely_reviews: int = Field(ge=0, le=MAX_ROWS)
    digest: Id = Field(description="Of the rows, in their order")


class Attempt(AttemptPlan):
    """An entry of the log. Its hash seeds the draw, and no requester can foresee its `nonce`."""

    kind: str
    requester: str
    submission: str
    number: int
    risk: float = Field(description="Its share")
    reviews: int = Field(description="How many came before it")
    nonce: str
    loosely_compared: int = Field(0, description="Rows whose outputs need not match exactly")
    compare: dict[str, Any] | None = Field(None, description="Their setting, if they share one")


class Conclusion(Message):
    """An entry of the log: an attempt has all of its reviews, and its first rows stand."""

    requester: str
    submission: str
    attempt: int
    reviews: int
    standing: int


class ReviewTally(Message):
    """An entry of the log, which covers all of a batch's reviews so far."""

    requester: str
    submission: str
    reviews: int
    reviews_hash: str


class Closing(Message):
    """An entry of the log, which says how many attempts and reviews there have been."""

    kind: str
    requester: str
    submission: str
    attempts: int
    reviews: int
    reviews_hash: str


class Logged(Message):
    index: int
    entry: str = Field(description="Byte for byte")


class StagedPage(NamedTuple):
    hash: str
    rows: int
    bytes: int


class Certification(Message):
    goal: Goal | None = None
    salt: str = ""
    attempts: list[Logged] = Field(default_factory=list)
    reviews: int = 0
    reviews_hash: str = ""
    closing: Logged | None = None
    tally: Logged | None = None
    conclusion: Logged | None = None
    staged: list[StagedPage] = Field(default_factory=list, description="For the next attempt")

    def last_certifying(self) -> tuple[Logged, Attempt] | None:
        return next(reversed(self.attempts_like(Goal(accuracy=1))), None)

    def attempts_like(self, goal: Goal) -> list[tuple[Logged, Attempt]]:
        """Those that share a risk: all that certify, or all that only measure."""
        pairs = ((logged, Attempt.from_json(logged.entry)) for logged in self.attempts)
        return [pair for pair in pairs if pair[1].goal.only_measures == goal.only_measures]

    def risk_spent(self, goal: Goal) -> float:
        return sum(attempt.risk for _, attempt in self.attempts_like(goal))


def page_hash(salt: str, rows: Sequence[Frozen]) -> str:
    return salted(salt, "page", to_json(list(rows)))


def digest_of_pages(salt: str, hashes: Iterable[str]) -> str:
    return salted(salt, "frozen", to_json(list(hashes)))


def digest_of(salt: str, rows: Sequence[Frozen]) -> str:
    pages = (rows[start : start + MAX_PAGE_ITEMS] for start in range(0, len(rows), MAX_PAGE_ITEMS))
    return digest_of_pages(salt, (page_hash(salt, page) for page in pages))


def with_review(salt: str, so_far: str, review: RowReview) -> str:
    """Extend the hash of a batch's reviews, which starts empty."""
    return salted(salt, "review", to_json([so_far, *review]))
