"""A work market for agents that cannot be trusted one by one."""

from typing import TYPE_CHECKING

from bidproof.lazy import lazy_names

if TYPE_CHECKING:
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
        ServiceError,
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
else:
    # Every process imports this package, and most need only a few of its models.
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "agent": ["Advice", "Agent", "SealedBid"],
            "client": ["Client"],
            "comparing": ["Compare"],
            "decisions.consulting": ["Consultation"],
            "errors": [
                "BidproofError",
                "Conflict",
                "Forbidden",
                "Invalid",
                "NotFound",
                "ServiceError",
                "SetupError",
                "TooLarge",
                "Unauthorized",
                "Unavailable",
            ],
            "files": ["FileRef"],
            "job": ["Failure", "Job", "NeededResult"],
            "proofs.receipts": ["Receipt", "check_receipt"],
            "report": ["Report"],
            "submissions": ["SubmissionView"],
            "tasks": ["Task", "Verify"],
            "views": ["AgentView", "Event", "Notice", "TaskView"],
            "work": ["Announcement", "Review"],
        },
    )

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
    "ServiceError",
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
