"""Each agent's record of accepted and rejected results, per capability."""

from bidproof.runtime.internal import Reputation
from bidproof.runtime.rules import Step
from bidproof_verifier.rules.court import Case, Court, Standing


def note_result(court: Court, case: Case, *, accepted: bool) -> None:
    agent, capability = case.result.agent, case.order.brief.capability
    key = f"{agent}/{capability}"
    standing = court.standings.put(court.standings.get(key) or Standing(key, agent, capability))
    standing.accepted += accepted
    standing.rejected += not accepted


def publish_changes(court: Court, step: Step) -> None:
    for standing in court.standings.written.values():
        reputation = Reputation(
            agent=standing.agent,
            capability=standing.capability,
            accepted=standing.accepted,
            rejected=standing.rejected,
        )
        step.send("auctioneer", reputation)
