"""Submissions: batches of tasks, limited and steered as one."""

from collections.abc import Awaitable, Callable
from typing import Literal

from bidproof.protocol.requests import SubmissionPage
from bidproof.protocol.submissions import Limits, SubmissionView
from bidproof_gateway.api.router import Segment, api_router
from bidproof_gateway.auth import Caller

router = api_router("submissions")


@router.get("/submissions")
async def list_submissions(caller: Caller) -> SubmissionPage:
    return SubmissionPage(submissions=[submission async for submission in caller.submissions()])


@router.get("/submissions/{name}")
async def get_submission(caller: Caller, name: Segment) -> SubmissionView:
    return await caller.submission(name).get()


@router.patch("/submissions/{name}")
async def limit_submission(caller: Caller, name: Segment, limits: Limits) -> SubmissionView:
    """Change the limits given, where null lifts one. They may precede the tasks."""
    return await caller.submission(name).limit(**limits.model_dump(exclude_unset=True))


@router.post("/submissions/{name}/{action}")
async def steer_submission(
    caller: Caller, name: Segment, action: Literal["pause", "resume", "cancel", "retry"]
) -> SubmissionView:
    """`retry` gives each failed task a new revision."""
    submission = caller.submission(name)
    actions: dict[str, Callable[[], Awaitable[SubmissionView]]] = {
        "pause": submission.pause,
        "resume": submission.resume,
        "cancel": submission.cancel,
        "retry": submission.retry,
    }
    return await actions[action]()
