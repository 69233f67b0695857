"""What a handler is given, and what it may raise."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, SupportsFloat, get_args

from pydantic import Field

from bidproof.errors import BidproofError
from bidproof.protocol.json_values import storable
from bidproof.protocol.limits import MAX_ID_CHARS, MAX_SECONDS
from bidproof.protocol.money import BILLION, MAX_SPEND_PER_RUN, billionths
from bidproof.protocol.schemas import Schema
from bidproof.protocol.tasks import FailureClass
from bidproof.protocol.work import MAX_MODEL_CALLS, ModelCall, Need, RunProgress


class NeededResult(Need):
    """The accepted result of a task that this one needs: its `output`, and its files' `paths`."""

    paths: dict[str, Path] = Field(default_factory=dict)


class _Amount(float):
    def __add__(self, other: SupportsFloat) -> float:
        """Unlike a plain float, it takes a `Decimal` too."""
        return float(self) + other.__float__()


@dataclass(kw_only=True)
class Job:
    """What a handler or reviewer is given: one run of a task.

    It looks the same whether the run does the task or recomputes it to check another agent.

    - `input` is the task's input, and `files` the paths of its attachments, by name.
    - `needs` holds the results of the tasks that it needs, in the order that it names them.
    - `timeout` is the seconds that the run may take.
    - `stopped` is set when the job is over, cancelled or out of time. In a `def`, wait on it
      instead of sleeping.
    """

    input: Any
    needs: list[NeededResult] = field(default_factory=list)
    files: dict[str, Path] = field(default_factory=dict)
    output_schema: Schema | None = None
    # Why reviewers rejected the last result, for the executor of the next round.
    feedback: list[str] = field(default_factory=list)
    # For a reviewer: the output under review, and its files.
    result: Any = None
    result_files: dict[str, Path] = field(default_factory=dict)

    id: str = ""
    requester: str = ""
    capability: str = ""
    round: int = 1
    agent: str = ""
    parent: str | None = None
    objective: str | None = None
    timeout: float = 600

    # A handler adds the model tokens that it uses. They count even if the run then fails.
    tokens: int = 0
    spend_billionths: int | None = field(default=None, repr=False)
    # A further call to a model counts as a run. Under a limit, the market must grant it as one.
    extra_calls: int = field(default=0, repr=False)
    may_call_again: bool = field(default=True, repr=False)
    # A model's handler that has sent no request has made no run.
    made_no_call: bool = field(default=False, repr=False)
    # Given only if the market wants model calls. Each is kept with the moment that it began.
    clock: Callable[[], float] | None = field(default=None, repr=False)
    model_calls: list[tuple[float, ModelCall]] = field(default_factory=list, repr=False)
    stopped: threading.Event = field(default_factory=threading.Event, repr=False)
    last_progress: RunProgress | None = field(default=None, repr=False)
    scratch: TemporaryDirectory[str] | None = field(default=None, repr=False)

    @property
    def spend(self) -> float:
        """Add the money that the run costs, as in `job.spend += 0.002`. Adding 0 says it is free.

        It counts even if the run then fails.
        """
        return _Amount((self.spend_billionths or 0) / BILLION)

    @spend.setter
    def spend(self, amount: float) -> None:
        """Raises `ValueError` for a total below 0 or above a million."""
        if not 0 <= float(amount) <= MAX_SPEND_PER_RUN:
            raise ValueError(f"job.spend must be from 0 to {MAX_SPEND_PER_RUN:,}, not {amount}")
        self.spend_billionths = billionths(float(amount))

    @property
    def folder(self) -> Path:
        """A scratch folder for this job, made on first use and removed when the job ends."""
        if self.scratch is None:
            self.scratch = TemporaryDirectory(prefix="bidproof-job-", ignore_cleanup_errors=True)
        return Path(self.scratch.name)

    @property
    def out(self) -> Path:
        """The files that a handler leaves in this folder become the files of its result."""
        (self.folder / "out").mkdir(exist_ok=True)
        return self.folder / "out"

    @contextmanager
    def model_call(self, model: str) -> Iterator[None]:
        """Show a request to a model in the task's trace, as in `with job.model_call("name"):`.

        The tokens that are added to `job.tokens` inside it count as its own. If the market exports
        no traces, it is told nothing.
        """
        if self.clock is None:
            yield
            return
        began_at, tokens, failed = self.clock(), self.tokens, True
        try:
            yield
            failed = False
        finally:
            with suppress(ValueError):  # a fault in `tokens` is reported with the answer
                call = ModelCall(
                    model=storable(model)[:MAX_ID_CHARS] or "unnamed",
                    seconds_ago=0,
                    seconds=min(self.clock() - began_at, MAX_SECONDS),
                    tokens=max(0, self.tokens - tokens),
                    failed=failed,
                )
                self.model_calls = [*self.model_calls, (began_at, call)][:MAX_MODEL_CALLS]

    def progress(self, fraction: float | None = None, message: str = "") -> None:
        """Tell the requester how far the run has come: a `fraction` from 0 to 1, words, or both.

        It returns at once. The latest report goes out with the agent's next heartbeat.
        """
        bounded = None if fraction is None else min(1.0, max(0.0, fraction))
        self.last_progress = RunProgress(fraction=bounded, message=storable(message))


class Failure(BidproofError):
    """Raise this in a handler to give the job back, with a reason.

    `failure_class` tells the requester what kind of failure it was; an unknown one raises
    `ValueError`. A failure uses up one of the task's rounds. With `retry_after` it costs no round
    and no reputation, and this agent is not given the task for that many seconds.
    """

    def __init__(
        self,
        message: str = "",
        failure_class: FailureClass = "execution_error",
        *,
        retry_after: float | None = None,
    ) -> None:
        if failure_class not in get_args(FailureClass):
            raise ValueError(f"failure_class must be one of {', '.join(get_args(FailureClass))}")
        super().__init__(message)
        self.failure_class = failure_class
        self.retry_after = None if retry_after is None else min(max(retry_after, 0), MAX_SECONDS)


class CannotDo(Failure):
    """Raise this in a handler or reviewer when this agent can never do this task.

    The input may be too long for its model, or a file may be of a kind that it cannot read. The
    agent is not asked about the task again. Other agents are, and the task fails with this message
    once none is left. `failure_class` is as for `Failure`.
    """

    def __init__(self, message: str = "", failure_class: FailureClass = "execution_error") -> None:
        super().__init__(message, failure_class)


class CannotWork(Failure):
    """Raise this in a handler or reviewer when no task can be done, as when a key is refused.

    The task loses no round. The agent takes no more work of this capability, and requesters are
    shown the message. It tries again now and then, and whenever a batch is started.
    """

    def __init__(self, message: str = "", failure_class: FailureClass = "execution_error") -> None:
        super().__init__(message, failure_class)
