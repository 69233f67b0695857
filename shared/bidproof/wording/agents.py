"""How far an agent can be relied on."""

from bidproof.common.text import counted
from bidproof.protocol.views import AgentTasks, AgentView, CapabilityView, Involvement, Reliability

# Each follows an agent's name: "tasks that liar had rejected".
INVOLVEMENTS: dict[Involvement, str] = {
    "did": "did",
    "checked": "checked",
    "rejected": "had rejected",
    "corrected": "had corrected",
}


def state_of(agent: AgentView) -> str:
    return "revoked" if agent.principal.revoked else "online" if agent.online else "offline"


def earned_reliability(record: CapabilityView) -> Reliability | None:
    """None until one of its answers has been judged: before that, it is only an assumption."""
    tasks = record.tasks or AgentTasks()
    has_judged_result = tasks.did and (record.accepted or record.rejected)
    is_earned = has_judged_result or tasks.checked or tasks.corrected
    return record.reliability if is_earned else None


def warnings(record: CapabilityView) -> dict[str, str]:
    """Each thing that speaks against it: a few words, and what they mean.

    A few rejected or corrected results are none: every model has those.
    """
    tasks = record.tasks or AgentTasks()
    found = {}
    if tasks.caught:
        found["caught"] = "it was trusted and then shown wrong, so its results were checked again"
    if 2 * tasks.rejected > tasks.did:
        found["mostly rejected"] = f"{tasks.rejected:,} of {counted(tasks.did, 'result')} rejected"
    if record.throttled:
        found["throttled"] = "it keeps failing, so it gets only a trial now and then"
    return found
