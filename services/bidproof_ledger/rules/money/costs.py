"""What each agent's runs cost, whether or not they were paid."""

from bidproof.market.messages import AgentUse, Used
from bidproof.protocol.work import is_current
from bidproof.runtime.core.step import Step
from bidproof_ledger.rows.submissions import Reported, Share, Submission
from bidproof_ledger.rules.money import claims, limits, reservations
from bidproof_ledger.state import LedgerState

_NO_PRICES = (
    "paused, since max_spend can bound nothing: the agents use tokens but give no prices. Add "
    "cost_per_million_input and cost_per_million_output to their llm tables, or add to job.spend"
)


def on_used(state: LedgerState, step: Step, used: Used) -> None:
    for use in used.uses:
        submission = state.submissions.put(state.submissions[use.submission])
        was_going = not _must_stop(submission)
        submission.runs += use.runs
        submission.tokens += use.tokens
        for owner, tokens in use.claims.items():
            claims.note_tokens(submission, owner, tokens)
        for agent, its_use in use.agents.items():
            _note(submission, submission.share_of(agent), its_use)
        if use.number and (task := state.tasks.get(use.number)):
            reservations.use_runs(state, task, use.runs)
        if was_going and _must_stop(submission):
            reservations.recall(state, step, submission)


def end_pause_for_prices(submission: Submission) -> None:
    if submission.paused == _NO_PRICES:
        submission.paused = None


def _must_stop(submission: Submission) -> bool:
    return bool(submission.paused or limits.used_up(submission))


def _note(submission: Submission, share: Share, use: AgentUse) -> None:
    submission.runs -= use.reused + use.not_run
    # The run of a reused answer may have begun under a version that did not count by agent.
    share.runs = max(0, share.runs + use.runs - use.reused - use.not_run)
    share.asked = max(0, share.asked + use.asked)
    share.reused += use.reused
    submission.reused += use.reused
    if not all(is_current(share.builds.get(name, new), new) for name, new in use.builds.items()):
        share.lately = Reported()
    share.builds |= use.builds
    used = [tokens for tokens, _ in use.reports if tokens]
    spent = [billionths for _, billionths in use.reports if billionths is not None]
    unpriced = [tokens for tokens, billionths in use.reports if tokens and billionths is None]
    for reported in (share.ever, share.lately):
        reported.runs += len(use.reports)
        reported.tokens += sum(used)
        reported.billionths += sum(spent)
        reported.priced_runs += len(spent)
        reported.unpriced_runs += len(unpriced)
        reported.unpriced_tokens += sum(unpriced)
    submission.reported_runs += len(use.reports)
    submission.unpriced_runs += len(unpriced)
    claims.note_tokens(submission, use.owner, used)
    claims.note_spend(submission, use.owner, spent)
    if spent:
        end_pause_for_prices(submission)
    elif unpriced and submission.limits.max_spend is not None and not submission.large_spends:
        submission.paused = submission.paused or _NO_PRICES
