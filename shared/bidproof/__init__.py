"""A work market for agents that cannot be trusted one by one."""

from bidproof.agent import Advice, Agent, SealedBid
from bidproof.client import Client
from bidproof.comparing import Compare
from bidproof.decisions.consulting import Consultation
from bidproof.errors import (
    BidproofError,
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    SetupError,
    TooLarge,
    Unauthorized,
    Unavailable,
)
from bidproof.files import FileRef
from bidproof.job import Failure, Job, NeededResult
from bidproof.proofs.receipts import Receipt, check_receipt
from bidproof.report import Report
from bidproof.submissions import SubmissionView
from bidproof.tasks import Task, Verify
from bidproof.views import AgentView, Event, Notice, TaskView
from bidproof.work import Announcement, Review

__all__ = [
    "Advice",
    "Agent",
    "AgentView",
    "Announcement",
    "BidproofError",
    "Client",
    "Compare",
    "Conflict",
    "Consultation",
    "Event",
    "Failure",
    "FileRef",
    "Forbidden",
    "Invalid",
    "Job",
    "NeededResult",
    "NotFound",
    "Notice",
    "Receipt",
    "Report",
    "Review",
    "SealedBid",
    "SetupError",
    "SubmissionView",
    "Task",
    "TaskView",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
    "Verify",
    "check_receipt",
]
