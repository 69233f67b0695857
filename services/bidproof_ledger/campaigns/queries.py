"""The queries on campaigns and their evidence."""

import time
from contextlib import suppress
from typing import Any

from bidproof.campaigns import requests
from bidproof.campaigns.evidence import Preparation, SignedObservation, SnapshotHead, head_of
from bidproof.campaigns.plan import full_name
from bidproof.campaigns.report import CampaignReport, report
from bidproof.errors import Conflict, Invalid, NotFound
from bidproof.protocol.campaign_turns import TurnOf
from bidproof.protocol.limits import MAX_PAGE_ITEMS, MIB
from bidproof.runtime.core.step import REQUESTERS, Request
from bidproof.runtime.definition import RowReader, SharedQuery
from bidproof_ledger.campaigns.record import live_record
from bidproof_ledger.campaigns.rules.access import as_member, leads, require_lead
from bidproof_ledger.campaigns.rules.observations import measures_of
from bidproof_ledger.campaigns.rules.turns import check_lanes
from bidproof_ledger.campaigns.rules.verbs import MEMBERS
from bidproof_ledger.campaigns.sql import SQL
from bidproof_ledger.campaigns.state import CampaignRow, Measures

_CAMPAIGNS_PER_PAGE = 100
_PAGE_BYTES = 2 * MIB


async def campaign(
    reader: RowReader, request: Request[requests.OneCampaign]
) -> requests.CampaignView:
    return (await _campaign_of(reader, request)).view


async def campaigns(
    reader: RowReader, request: Request[requests.ListCampaigns]
) -> requests.CampaignPage:
    member = None if request.sender.role == "admin" else request.sender.name
    page = (member, request.body.after or "", _CAMPAIGNS_PER_PAGE)
    rows = await _rows(reader, "campaigns_after", *page)
    return requests.CampaignPage(campaigns=[row.view for row in rows])


async def campaign_report(
    reader: RowReader, request: Request[requests.OneCampaign]
) -> CampaignReport:
    found = await _campaign_of(reader, request)
    # A report quotes results, and an audit may yet ask a lane's agent to recompute one blind.
    require_lead(request.sender, found, "read its report")
    return report(await live_record(reader, found))


async def snapshot(reader: RowReader, request: Request[requests.ReadSnapshot]) -> SnapshotHead:
    found, cutoff = await _campaign_of(reader, request), request.body.cutoff
    if cutoff is None:
        return found.head
    if found.cutoff is not None and cutoff < found.cutoff:
        raise Conflict(
            f"the cutoff {cutoff} is below the committed one, {found.cutoff}", reason="stale"
        )
    return head_of(found.name, found.digest, found.count, cutoff)


async def observations(
    reader: RowReader, request: Request[requests.ListObservations]
) -> requests.ObservationPage:
    found, query = await _campaign_of(reader, request), request.body
    page = (found.name, query.count, query.after or "", MAX_PAGE_ITEMS, _PAGE_BYTES)
    rows = await reader.fetch(SQL["observations_after"], *page)
    return requests.ObservationPage(observations=[_intact(row) for row in rows])


async def preparations(
    reader: RowReader, request: Request[requests.OneCampaign]
) -> requests.PreparationList:
    return requests.PreparationList(preparations=await _open_to(reader, request))


async def preparation(reader: RowReader, request: Request[requests.OnePreparation]) -> Preparation:
    hash = request.body.hash
    if any(known.hash == hash for known in await _open_to(reader, request)):
        for row in await reader.fetch(SQL["drafts_by_hash"], [hash]):
            return Preparation.from_json(row["preparation"])
    raise NotFound(f"there is no open preparation {hash}")


async def precheck_lanes(reader: RowReader, requester: str, turns: list[TurnOf]) -> None:
    if names := {full_name(requester, turn.id) for turn in turns}:
        rows = await _rows(reader, "campaigns_by_name", names)
        check_lanes({row.name: row for row in rows}, requester, turns)


def _intact(row: Any) -> SignedObservation:
    """Pages and reports rely on the columns that repeat what was signed, which no hash covers."""
    with suppress(Invalid, UnicodeDecodeError):
        fields = {name: row[name] for name in SignedObservation.model_fields}
        signed = SignedObservation.from_python(fields | {"body": row["body"].decode()})
        said, measures = signed.statement, row["measures"] and Measures.from_json(row["measures"])
        repeated = (row["source"], row["event_index"], measures)
        if repeated == (said.source_evidence_id, said.event_index, measures_of(said)):
            return signed
    raise NotFound(f"the row of the observation {row['source']!r} is damaged", reason="damaged")


async def _open_to(reader: RowReader, request: Request[Any]) -> list[requests.OpenPreparation]:
    found = await _campaign_of(reader, request)
    preparer = None if leads(request.sender, found) else request.sender.name
    rows = await reader.fetch(SQL["preparations_of"], found.name, preparer, time.time())
    return [requests.OpenPreparation(**row) for row in rows]


async def _campaign_of(reader: RowReader, request: Request[Any]) -> CampaignRow:
    name = full_name(request.sender.name, request.body.campaign)
    rows = await _rows(reader, "campaigns_by_name", [name])
    return as_member(request.sender, name, rows[0] if rows else None)


async def _rows(reader: RowReader, query: str, *arguments: Any) -> list[CampaignRow]:
    rows = await reader.fetch(SQL[query], *arguments)
    return [CampaignRow(**reader.storage.fields("campaigns", row)) for row in rows]


QUERIES: dict[str, SharedQuery] = {
    "campaign": SharedQuery(requests.OneCampaign, campaign, MEMBERS),
    "campaigns": SharedQuery(requests.ListCampaigns, campaigns, MEMBERS),
    "campaign_report": SharedQuery(requests.OneCampaign, campaign_report, REQUESTERS),
    "snapshot": SharedQuery(requests.ReadSnapshot, snapshot, MEMBERS),
    "observations": SharedQuery(requests.ListObservations, observations, MEMBERS),
    "preparations": SharedQuery(requests.OneCampaign, preparations, MEMBERS),
    "preparation": SharedQuery(requests.OnePreparation, preparation, MEMBERS),
}
