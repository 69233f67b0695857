"""What the ledger and the decisions service say to each other about approvals."""

from typing import Any

from bidproof.protocol.approvals import Approval
from bidproof.protocol.files import FileRef
from bidproof.runtime.core.messages import Internal


class ApprovalWanted(Internal, frozen=True):
    """Ledger to decisions: open a decision for this revision of a task."""

    number: int
    revision: int
    requester: str
    task: str
    submission: str | None
    capability: str
    question: str
    input: Any
    input_omitted: bool
    files: dict[str, FileRef]
    needs: list[str]
    for_each: str | None
    earlier: Approval | None  # of an earlier revision, or the row's last task


class ApprovalWithdrawn(Internal, frozen=True):
    """Ledger to decisions: the task was cancelled, failed or begun anew without the decision."""

    number: int
    revision: int


class ApprovalDecided(Internal, frozen=True):
    """Decisions to ledger: start or cancel the task, unless it waits for this no longer."""

    number: int
    approval: Approval
