"""Each agent's part in a submission so far, and what one more task would use of it."""

from bidproof.protocol.money import BILLION
from bidproof.protocol.submissions import AgentShare, TaskRate
from bidproof_ledger.rows import AgentCosts, Submission
from bidproof_ledger.rules.money import claims
from bidproof_ledger.state import LedgerState


def shares(state: LedgerState, stored: Submission) -> dict[str, AgentShare]:
    asked = sum(costs.asked for costs in stored.costs.values())
    paid_part = min(1, (stored.spent + stored.dispute_credits) / asked) if asked else 1
    found = {}
    for agent in sorted({*stored.agents, *stored.costs}):
        answers, agreed, earned = stored.agents.get(agent, (0, 0, 0))
        costs = stored.costs.get(agent) or AgentCosts()
        found[agent] = AgentShare(
            answers=answers,
            agreed=agreed,
            earned=earned,
            runs=costs.runs,
            reused=costs.reused,
            asked=costs.asked,
            tokens=costs.ever.tokens,
            unpriced_tokens=costs.ever.unpriced_tokens,
            spend=costs.ever.billionths / BILLION if costs.ever.priced_runs else None,
            per_task=_rate(stored, costs, state.principals[agent].owner, paid_part),
        )
    return found


def _rate(stored: Submission, costs: AgentCosts, owner: str, paid_part: float) -> TaskRate | None:
    if not (stored.sampled and costs.runs):
        return None
    # No task knows of its failed checks, or of the runs that were given back or overtaken.
    untraced = max(0, costs.runs + costs.reused - costs.traced)
    everyone = stored.costs.values()
    sampled_part = sum(c.sampled for c in everyone) / sum(c.traced for c in everyone)
    runs = (costs.sampled + untraced * sampled_part) / stored.sampled
    said = costs.lately if costs.lately.runs else costs.ever
    tokens = _believed(claims.tokens(stored), owner, said.tokens / max(said.runs, 1))
    # A run without tokens cost nothing, and one that had no price cost what the others did.
    known = max(said.runs - said.unpriced_runs, 1)
    spend = _believed(claims.spend(stored), owner, said.billionths / known)
    return TaskRate(
        runs=runs,
        credits=runs * costs.asked / costs.runs * paid_part,
        tokens=runs * tokens,
        spend=runs * spend / BILLION if said.priced_runs else None,
    )


def _believed(reported: claims.Claims, owner: str, per_run: float) -> float:
    is_doubted = owner in reported.doubted_owners
    return reported.believed / max(reported.runs, 1) if is_doubted else per_run
