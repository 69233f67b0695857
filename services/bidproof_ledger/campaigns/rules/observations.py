"""What an observation must be, to enter a registry."""

from bidproof.campaigns.evidence import SignedObservation, Statement
from bidproof.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge
from bidproof.protocol.json_values import canonical
from bidproof.protocol.limits import KIB
from bidproof.protocol.principals import Principal
from bidproof.protocol.publishable import publishable_json
from bidproof_ledger.campaigns.rules.access import leads
from bidproof_ledger.campaigns.state import CampaignRow, Measures
from bidproof_ledger.state import LedgerState

MAX_OBSERVATION_BYTES = 64 * KIB


def admit(
    state: LedgerState, campaign: CampaignRow, sender: Principal, signed: SignedObservation
) -> None:
    if (size := len(signed.body.encode())) > MAX_OBSERVATION_BYTES:
        raise TooLarge(f"it has {size:,} bytes; the limit is {MAX_OBSERVATION_BYTES // KIB} KiB")
    said = signed.statement
    _check_content(said)
    if (said.deployment, said.campaign) != (state.deployment, campaign.name):
        raise Invalid("it was signed for another campaign or deployment")
    if said.author != sender.name and not leads(sender, campaign):
        raise Forbidden(f"{sender.name} may prepare only its own observations")
    author = state.principals.get(said.author)
    if not author or not (leads(author, campaign) or author.name in campaign.members):
        raise Forbidden(f"its author, {said.author}, takes no part in {campaign.name}")
    if signed.public_key != author.public_key:
        raise Forbidden(f"its key is not that of {author.name}")
    signed.check()
    check_citation(state, campaign, said)


def check_citation(state: LedgerState, campaign: CampaignRow, said: Statement) -> None:
    if said.task is None:
        return
    if not (task := state.by_id.get((campaign.requester, said.task))):
        raise NotFound(
            f"{campaign.requester} has no task {said.task!r} to cite",
            reason="unknown_task",
            about=said.task,
        )
    if task.status != "accepted":
        raise Conflict(
            f"the task {said.task!r} is not accepted, so it cannot be cited", reason="wrong_status"
        )


def measures_of(said: Statement) -> Measures | None:
    measures = Measures.from_python(said.payload if isinstance(said.payload, dict) else {})
    return measures if measures != Measures() else None


def _check_content(said: Statement) -> None:
    canonical(said.payload, "payload")
    for field in ("source_evidence_id", "hypothesis", "payload", "task"):
        try:
            publishable_json(getattr(said, field))
        except ValueError as error:
            raise Invalid(f"{field} {error}") from None
    measures_of(said)
