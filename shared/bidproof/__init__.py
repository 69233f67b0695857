"""A work market for agents that cannot be trusted one by one."""

from bidproof.agent import Agent, Failure, Job, SealedBid
from bidproof.client import Client
from bidproof.comparing import Compare
from bidproof.errors import (
    BidproofError,
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    SetupError,
    TooLarge,
    Unavailable,
)
from bidproof.report import Report
from bidproof.tasks import Task, Verify
from bidproof.views import Event, Notice, TaskView
from bidproof.work import Announcement, Need

__all__ = [
    "Agent",
    "Announcement",
    "BidproofError",
    "Client",
    "Compare",
    "Conflict",
    "Event",
    "Failure",
    "Forbidden",
    "Invalid",
    "Job",
    "Need",
    "NotFound",
    "Notice",
    "Report",
    "SealedBid",
    "SetupError",
    "Task",
    "TaskView",
    "TooLarge",
    "Unavailable",
    "Verify",
]
