"""An append to a registry takes two steps: prepare, then commit or abort."""

import math
from collections import Counter
from datetime import UTC, datetime

from bidproof.campaigns.evidence import Preparation, SnapshotHead, extend, head_of, preparation_hash
from bidproof.campaigns.requests import Commit, OnePreparation, Prepare
from bidproof.errors import BidproofError, Conflict, Invalid, NotFound, TooLarge
from bidproof.protocol.replies import Done
from bidproof.runtime.core.step import Request, Step
from bidproof_ledger.campaigns.rules import create, observations
from bidproof_ledger.campaigns.rules.access import require_lead
from bidproof_ledger.campaigns.state import (
    CampaignRow,
    Campaigns,
    Closed,
    Draft,
    Fate,
    ObservationRow,
    Open,
)
from bidproof_ledger.rules import log
from bidproof_ledger.state import LedgerState

# Per principal and campaign.
MAX_OPEN_PREPARATIONS = 16

_WHY_CLOSED = {
    "aborted": "was aborted",
    "expired": "has expired",
    "overtaken": "was made before the registry last changed",
}


def on_prepare(state: LedgerState, step: Step, request: Request[Prepare]) -> Preparation:
    campaign, campaigns = create.campaign_of(state, request), state.campaigns
    append, sender = request.body, request.sender
    own = [o for o in open_in(campaigns, campaign.name) if o.prepared_by == sender.name]
    for index, signed in enumerate(append.observations):
        try:
            observations.admit(state, campaign, sender, signed)
        except BidproofError as error:
            raise error.reworded(f"the observation at index {index}: {error}") from None
    _check_sources(campaigns, campaign, append)
    cutoff = _cutoff_after(campaign, append)
    digest = extend(campaign.digest, append.observations)
    before, added = campaign.head, len(append.observations)
    after = head_of(campaign.name, digest, campaign.count + added, cutoff)
    hash = preparation_hash(before, append.observations, after)
    if known := campaigns.open.get(hash):
        if known in own and append.request_id and known.request_id == append.request_id:
            return campaigns.drafts[hash].preparation
        raise Conflict(f"the preparation {hash} is already open; commit or abort it")
    if len(own) >= MAX_OPEN_PREPARATIONS:
        raise TooLarge(f"the limit is {MAX_OPEN_PREPARATIONS} open preparations; abort one")
    expires_at = step.now + append.expires_in
    preparation = Preparation(
        hash=hash,
        before=before,
        observations=append.observations,
        after=after,
        prepared_by=sender.name,
        expires_at=datetime.fromtimestamp(expires_at, UTC),
    )
    campaigns.open.put(Open(hash, campaign.name, sender.name, append.request_id, added, expires_at))
    campaigns.drafts.put(Draft(hash, preparation))
    campaigns.next_expiry = min(campaigns.next_expiry, expires_at)
    return preparation


def on_commit(state: LedgerState, step: Step, request: Request[Commit]) -> SnapshotHead:
    campaign, campaigns = create.campaign_of(state, request), state.campaigns
    require_lead(request.sender, campaign, "commit evidence")
    hash = _unaltered_hash(request.body.preparation)
    known = campaigns.open.get(hash) or campaigns.closed.get(hash)
    if not known or known.campaign != campaign.name:
        raise NotFound(f"{campaign.name} has no preparation {hash}")
    if isinstance(known, Closed):
        if known.snapshot:
            return known.snapshot
        raise Conflict(
            f"the preparation {_WHY_CLOSED[known.fate]}; prepare it again", reason="stale"
        )
    if known.expires_at <= step.now:
        raise Conflict(
            f"the preparation {_WHY_CLOSED['expired']}; prepare it again", reason="stale"
        )
    preparation = campaigns.drafts[hash].preparation
    for signed in preparation.observations:  # a correction may have come in between
        observations.check_citation(state, campaign, signed.statement)
    _append(campaigns, campaign, preparation)
    _close(campaigns, known, "committed", preparation.after)
    for rival in open_in(campaigns, campaign.name):
        _close(campaigns, rival, "overtaken")
    log.append(
        state,
        step,
        "evidence",
        requester=campaign.requester,
        campaign=campaign.plan.id,
        snapshot=preparation.after.hash,
        count=campaign.count,
        cutoff=campaign.cutoff,
    )
    return preparation.after


def on_abort(state: LedgerState, step: Step, request: Request[OnePreparation]) -> Done:
    campaign, campaigns = create.campaign_of(state, request), state.campaigns
    known = campaigns.open.get(request.body.hash) or campaigns.closed.get(request.body.hash)
    if not known or known.campaign != campaign.name:
        return Done()
    if isinstance(known, Open):
        if known.prepared_by != request.sender.name:
            require_lead(request.sender, campaign, "abort another's preparation")
        _close(campaigns, known, "aborted")
    elif known.fate == "committed":
        raise Conflict("the preparation was committed, and a registry is append-only")
    return Done()


def expire(state: LedgerState, step: Step) -> None:
    campaigns = state.campaigns
    if step.now >= campaigns.next_expiry:
        for overdue in [o for o in campaigns.open.values() if o.expires_at <= step.now]:
            _close(campaigns, overdue, "expired")
        campaigns.next_expiry = min(
            (o.expires_at for o in campaigns.open.values()), default=math.inf
        )


def open_in(campaigns: Campaigns, campaign: str) -> list[Open]:
    return [
        preparation for preparation in campaigns.open.values() if preparation.campaign == campaign
    ]


def _check_sources(campaigns: Campaigns, campaign: CampaignRow, append: Prepare) -> None:
    sources = Counter(signed.statement.source_evidence_id for signed in append.observations)
    for source, times in sources.items():
        if times > 1:
            raise Invalid(f"the source id {source!r} is repeated in this append")
        if (campaign.name, source) in campaigns.taken:
            raise Conflict(
                f"the source id {source!r} is already committed", reason="id_taken", about=source
            )


def _cutoff_after(campaign: CampaignRow, append: Prepare) -> int:
    committed = -1 if campaign.cutoff is None else campaign.cutoff
    indexes = [signed.statement.event_index for signed in append.observations]
    if not indexes:
        if append.cutoff is None or append.cutoff <= committed:
            beyond = "" if campaign.cutoff is None else f" above the committed {committed}"
            raise Invalid(f"an append with no observations needs a cutoff{beyond}")
        return append.cutoff
    if min(indexes) <= committed:
        raise Conflict(
            f"the event index {min(indexes)} is not above the committed cutoff, {committed}",
            reason="stale",
        )
    if append.cutoff is None:
        return max(indexes)
    if append.cutoff < max(indexes):
        raise Invalid(f"the cutoff {append.cutoff} is below the highest new index, {max(indexes)}")
    return append.cutoff


def _unaltered_hash(given: Preparation | str) -> str:
    if isinstance(given, str):
        return given
    if preparation_hash(given.before, given.observations, given.after) != given.hash:
        raise Invalid("the preparation was altered: its content does not have its hash")
    return given.hash


def _append(campaigns: Campaigns, campaign: CampaignRow, preparation: Preparation) -> None:
    for signed in preparation.observations:
        said = signed.statement
        campaign.count += 1
        campaigns.taken.add((campaign.name, said.source_evidence_id))
        row = ObservationRow(
            campaign=campaign.name,
            source=said.source_evidence_id,
            place=campaign.count,
            event_index=said.event_index,
            body=signed.body.encode(),
            signature=signed.signature,
            public_key=signed.public_key,
            measures=observations.measures_of(said),
        )
        campaigns.observations.add(row)
    campaign.digest = extend(campaign.digest, preparation.observations)
    campaign.cutoff = preparation.after.cutoff
    campaigns.named.put(campaign)
    assert campaign.head == preparation.after, "a commit closes every other preparation"


def _close(
    campaigns: Campaigns, known: Open, fate: Fate, snapshot: SnapshotHead | None = None
) -> None:
    campaigns.open.drop(known.hash)
    campaigns.drafts.erase(known.hash)
    campaigns.closed.put(Closed(known.hash, known.campaign, fate, snapshot))
