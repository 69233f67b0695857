"""A submission's counts and costs, and each agent's share of them."""

from dataclasses import dataclass, field
from typing import Any, Self

from bidproof.certificates.records import Certification
from bidproof.protocol.submissions import Limits
from bidproof.runtime.core.codec import reader_of


def submission_key(requester: str, submission: str | None) -> str:
    return f"{requester}/{submission or ''}"


@dataclass(slots=True)
class Reported:
    """What an agent said of the runs that it ended. Money is in billionths."""

    runs: int = 0
    tokens: int = 0
    billionths: int = 0
    priced_runs: int = 0
    unpriced_runs: int = 0  # which used tokens
    unpriced_tokens: int = 0


@dataclass(slots=True)
class Share:
    """An agent's part in a submission."""

    answers: int = 0
    agreed: int = 0
    earned: int = 0
    runs: int = 0
    reused: int = 0
    asked: int = 0
    ever: Reported = field(default_factory=Reported)
    builds: dict[str, str] = field(default_factory=dict)  # by capability
    lately: Reported = field(default_factory=Reported)  # since a build last changed
    # Its runs and reused answers that some task's `runs_by` has held, and those in the sample.
    traced: int = 0
    sampled: int = 0


@dataclass(slots=True)
class ShareRow:
    key: str
    submission: str
    agent: str
    share: Share


@dataclass(slots=True)
class Submission:
    key: str
    requester: str
    name: str
    counts: dict[str, int] = field(default_factory=dict)
    child_counts: dict[str, int] = field(default_factory=dict)  # of those
    limits: Limits = field(default_factory=Limits)
    paused: str | None = None  # why
    size: int = 0
    failed_ordinals: list[int] = field(default_factory=list)  # of the tasks that failed last
    failing_at: int | None = None  # the ordinal around which most tasks were last seen to fail
    spent: int = 0
    runs: int = 0
    tokens: int = 0  # of ordinary reports
    # For each owner that has reported tokens, the runs and tokens of its very large reports.
    large_claims: dict[str, tuple[int, int]] = field(default_factory=dict)
    billionths: int = 0  # these two are to money what those two are to tokens
    large_spends: dict[str, tuple[int, int]] = field(default_factory=dict)
    reserved_credits: int = 0
    dispute_credits: int = 0  # of those
    wasted: int = 0  # the unpaid credits of its failed tasks
    reserved_runs: int = 0
    audits: int = 0
    rounds_open: int = 0
    rounds_done: int = 0
    # Sums over its shares.
    reused: int = 0
    reported_runs: int = 0
    unpriced_runs: int = 0
    sampled: int = 0  # tasks that have ended, and are not superseded
    certification: Certification | None = None

    # By agent. Each is stored as a `ShareRow`.
    shares: dict[str, Share] = field(default_factory=dict)
    changed_shares: dict[str, Share] = field(default_factory=dict, compare=False)

    @classmethod
    def with_shares(cls, fields: dict[str, Any], shares_json: str | None) -> Self:
        return cls(**fields, shares=reader_of(dict[str, Share])(shares_json or "{}"))

    def share_of(self, agent: str) -> Share:
        """For changing: it is written along with the submission."""
        if not (share := self.changed_shares.get(agent)):
            share = self.changed_shares[agent] = self.shares.get(agent) or Share()
            self.shares[agent] = share
        return share
