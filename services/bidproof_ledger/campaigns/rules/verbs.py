"""The verbs that change a campaign. A role only opens the door: see `access` for the rest."""

from bidproof.campaigns import requests
from bidproof.campaigns.plan import Plan
from bidproof.runtime.core.step import AGENTS, REQUESTERS, Command
from bidproof_ledger.campaigns.rules import create, evidence, turns
from bidproof_ledger.state import LedgerState

MEMBERS = AGENTS | REQUESTERS

COMMANDS: dict[str, Command[LedgerState]] = {
    "create_campaign": Command(Plan, create.on_create, REQUESTERS),
    "report_turn": Command(requests.ReportTurn, turns.on_report_turn, MEMBERS),
    "prepare_evidence": Command(requests.Prepare, evidence.on_prepare, MEMBERS),
    "commit_evidence": Command(requests.Commit, evidence.on_commit, REQUESTERS),
    "abort_evidence": Command(requests.OnePreparation, evidence.on_abort, MEMBERS),
}
