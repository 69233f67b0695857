"""Each agent's part in a submission so far, and what one more task would use of it."""

from bidproof.protocol.money import BILLION
from bidproof.protocol.submissions import AgentShare, TaskRate
from bidproof_ledger.rows.submissions import Share, Submission
from bidproof_ledger.rules.money import claims
from bidproof_ledger.state import LedgerState


def shares(state: LedgerState, stored: Submission) -> dict[str, AgentShare]:
    rates = _Rates(stored)
    return {
        agent: AgentShare(
            answers=share.answers,
            agreed=share.agreed,
            earned=share.earned,
            runs=share.runs,
            reused=share.reused,
            asked=share.asked,
            tokens=share.ever.tokens,
            unpriced_tokens=share.ever.unpriced_tokens,
            spend=share.ever.billionths / BILLION if share.ever.priced_runs else None,
            per_task=rates.of(share, state.principals[agent].owner),
        )
        for agent, share in sorted(stored.shares.items())
    }


class _Rates:
    def __init__(self, stored: Submission) -> None:
        everyone = stored.shares.values()
        asked, traced = sum(s.asked for s in everyone), sum(s.traced for s in everyone)
        self._tasks = stored.sampled
        self._paid_part = min(1, (stored.spent + stored.dispute_credits) / asked) if asked else 1
        self._sampled_part = sum(share.sampled for share in everyone) / max(traced, 1)
        self._doubted_tokens = _believed_of_doubted(claims.tokens(stored))
        self._doubted_spend = _believed_of_doubted(claims.spend(stored))

    def of(self, share: Share, owner: str) -> TaskRate | None:
        if not (self._tasks and share.runs):
            return None
        # No task knows of its failed checks, or of the runs that were given back or overtaken.
        untraced = max(0, share.runs + share.reused - share.traced)
        runs = (share.sampled + untraced * self._sampled_part) / self._tasks
        said = share.lately if share.lately.runs else share.ever
        tokens = self._doubted_tokens.get(owner, said.tokens / max(said.runs, 1))
        # A run without tokens cost nothing, and one that had no price cost what the others did.
        known = max(said.runs - said.unpriced_runs, 1)
        spend = self._doubted_spend.get(owner, said.billionths / known)
        return TaskRate(
            runs=runs,
            credits=runs * share.asked / share.runs * self._paid_part,
            tokens=runs * tokens,
            spend=runs * spend / BILLION if said.priced_runs else None,
        )


def _believed_of_doubted(reported: claims.Claims) -> dict[str, float]:
    """For each owner whose reports are doubted, what one of its runs is taken to use."""
    return dict.fromkeys(reported.doubted_owners, reported.believed / max(reported.runs, 1))
