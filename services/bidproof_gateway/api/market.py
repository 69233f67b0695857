"""The market as a whole: its agents, accounts, pace and log."""

from bidproof.protocol import requests
from bidproof.protocol.base import Message
from bidproof_gateway.api.router import api_router
from bidproof_gateway.auth import Caller

router = api_router("market")


class LogHead(Message):
    key: str
    checkpoint: str


@router.get("/agents")
async def list_agents(caller: Caller) -> requests.AgentList:
    return requests.AgentList(agents=await caller.agents(with_tasks=True))


@router.get("/accounts")
async def list_accounts(caller: Caller) -> requests.AccountList:
    return requests.AccountList(accounts=await caller.accounts())


@router.get("/progress")
async def get_progress(caller: Caller, submission: str | None = None) -> requests.Progress:
    """Count the tasks of a submission, or all, by status, and say why some wait."""
    return await caller.progress(submission)


@router.get("/activity")
async def get_activity(caller: Caller, minutes: int = 60) -> requests.Activity:
    """What happened in each of the last minutes, oldest first."""
    return requests.Activity(minutes=await caller.activity(minutes))


@router.get("/checkpoint")
async def get_checkpoint(caller: Caller) -> LogHead:
    """The log's latest signed checkpoint, and the key that checks it."""
    return LogHead(key=await caller.log.key(), checkpoint=await caller.log.checkpoint())
