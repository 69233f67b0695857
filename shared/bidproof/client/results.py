"""What `run` returns: the rows with their outcomes, and a summary."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, overload

from bidproof.certificates.certificate import Claim
from bidproof.certificates.measurement import Measurement
from bidproof.common.text import counted
from bidproof.protocol.submissions import SubmissionView
from bidproof.protocol.views import Answer, TaskError
from bidproof.sheets.result_frames import ResultFrames

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class RowResult(Generic[T]):
    """One row, and what became of it."""

    input: Any
    status: str
    """Its task's. Or `unsubmitted`, or `invalid` if the `output` class refuses the output."""
    output: T | None
    """None unless the row is accepted."""
    error: TaskError | None
    id: str = field(repr=False)
    """The id that you gave the row, or else its task's."""
    task: str = field(repr=False)
    """The id that `Client.get` and `bidproof status` take."""
    raw_output: Any = field(repr=False)
    """The output as JSON, before it was made an instance of the `output` class."""
    expected: Any = field(repr=False)
    agent: str | None = field(repr=False)
    round: int = field(repr=False)
    verifiers: list[str] = field(repr=False)
    basis: str | None = field(repr=False)
    confidence: float | None = field(repr=False)
    result_hash: str | None = field(repr=False)
    answers: list[Answer] = field(repr=False)
    """What each agent said, where they differ."""
    best_answer: Answer | None = field(repr=False)
    cost: int = field(repr=False)
    flagged: bool = field(repr=False)
    auditing: bool = field(repr=False)
    output_files: dict[str, dict[str, Any]] = field(repr=False)
    """By name, each with its `sha256` and `size`, and its `path` under `out_files`."""
    unverified: list[str] = field(default_factory=list, repr=False)
    """Pointers to the parts of the output that nobody voted on."""
    contested: list[str] = field(default_factory=list, repr=False)
    """Under `by_field`, pointers to the fields that a dispute is about."""


@dataclass(frozen=True, repr=False)
class Summary:
    """What became of the rows, and what that cost. Print it to read it."""

    counts: Mapping[str, int]
    """The rows by status."""
    bill: SubmissionView
    """What all calls on these rows have used so far, in all and by agent."""
    is_complete: bool
    """Whether every row is accepted for good: when `bidproof run` exits with 0."""
    lines: Sequence[str]
    certified: Claim | None = None
    """What the certificate says, once `accuracy` is reached."""
    measured: Measurement | None = None
    """What the sample says, once `sample` is reviewed."""

    @property
    def total(self) -> int:
        """How many rows there are."""
        return sum(self.counts.values())

    @property
    def accepted(self) -> int:
        """How many rows have a result."""
        return self.counts.get("accepted", 0)

    @property
    def disputed(self) -> int:
        """How many rows wait for a person."""
        return self.counts.get("disputed", 0)

    @property
    def failed(self) -> int:
        """How many rows have failed."""
        return self.counts.get("failed", 0)

    def __repr__(self) -> str:
        return "\n".join(self.lines)


class Results(Sequence[RowResult[T]]):
    """The rows in the order of the input. They are all held in memory."""

    def __init__(self, rows: list[RowResult[T]], summary: Summary, frames: ResultFrames) -> None:
        self.summary = summary
        self._rows = rows
        self._frames = frames

    def to_pandas(self) -> Any:
        """Return a pandas frame: the input's columns, the output's, and then the outcome's.

        If the rows were a pandas frame, its index and dtypes are kept.
        """
        return self._frames.to_pandas()

    def to_polars(self) -> Any:
        """Return a Polars frame, with the columns of `to_pandas`."""
        return self._frames.to_polars()

    @overload
    def __getitem__(self, index: int) -> RowResult[T]: ...
    @overload
    def __getitem__(self, index: slice) -> list[RowResult[T]]: ...
    def __getitem__(self, index: int | slice) -> RowResult[T] | list[RowResult[T]]:
        return self._rows[index]

    def __iter__(self) -> Iterator[RowResult[T]]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {status}" for status, count in self.summary.counts.items())
        return f"<Results of {counted(len(self), 'row')}: {counts}>"
