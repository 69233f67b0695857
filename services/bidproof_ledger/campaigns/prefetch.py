"""Reads the rows of campaigns that a batch will need, and never a whole registry."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from bidproof.campaigns.evidence import SignedObservation, Statement
from bidproof.campaigns.plan import Plan, full_name
from bidproof.campaigns.requests import Commit, OneCampaign, OnePreparation, Prepare, ReportTurn
from bidproof.errors import Invalid
from bidproof.protocol.requests import Submit
from bidproof.runtime.core.step import Request
from bidproof.runtime.core.tables import Table
from bidproof_ledger.campaigns.sql import SQL
from bidproof_ledger.campaigns.state import own_turn_key
from bidproof_ledger.prefetch.tasks import Loader
from bidproof_ledger.sql.reads import columns


async def read_campaigns(loader: Loader, requests: Sequence[Request[Any]]) -> None:
    campaigns = loader.state.campaigns
    names: set[str] = set()
    own_turns: set[str] = set()
    hashes: set[str] = set()
    appends: list[tuple[str, Statement]] = []
    for request in requests:
        sender, body = request.sender.name, request.body
        if isinstance(body, Submit):
            names |= {full_name(sender, task.campaign.id) for task in body.tasks if task.campaign}
        elif isinstance(body, Plan):
            names.add(full_name(sender, body.id))
        elif isinstance(body, OneCampaign):
            names.add(name := full_name(sender, body.campaign))
            match body:
                case ReportTurn(turn=turn):
                    own_turns.add(own_turn_key(name, sender, turn))
                case Commit(preparation=given) | OnePreparation(hash=given):
                    hashes.add(given if isinstance(given, str) else given.hash)
                case Prepare(observations=signed, request_id=request_id):
                    appends += [(name, said) for said in _statements(signed)]
                    repeated = (o for o in campaigns.open.values() if o.request_id == request_id)
                    hashes |= {o.hash for o in repeated if request_id and o.campaign == name}

    async def read(table: Table[str, Any], query: str, keys: set[str]) -> None:
        if keys:
            await loader.storage.read(table, SQL[query], keys)

    await read(campaigns.named, "campaigns_by_name", names)
    await read(campaigns.own_turns, "own_turns_by_key", own_turns)
    await read(campaigns.drafts, "drafts_by_hash", hashes)
    await read(campaigns.closed, "closed_by_hash", hashes)
    if appends:
        sources = columns((name, said.source_evidence_id) for name, said in appends)
        taken = await loader.storage.connection.fetch(SQL["taken_sources"], *sources)
        campaigns.taken = set(map(tuple, taken))
    for preparation in (draft.preparation for draft in campaigns.drafts.values()):
        appends += [(preparation.after.campaign, o.statement) for o in preparation.observations]
    await loader.by_id({(name.partition("/")[0], said.task) for name, said in appends if said.task})


def _statements(observations: Iterable[SignedObservation]) -> Iterator[Statement]:
    for observation in observations:
        with suppress(Invalid):  # the rule refuses it, and says why
            yield observation.statement
