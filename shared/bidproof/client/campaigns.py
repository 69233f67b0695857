"""A live campaign and its evidence registry, from Python."""

import uuid
from collections.abc import AsyncGenerator, Iterable, Mapping
from typing import Any, TypeVar

from bidproof.campaigns import requests
from bidproof.campaigns.evidence import (
    Observation,
    Preparation,
    SignedObservation,
    Snapshot,
    SnapshotHead,
)
from bidproof.campaigns.plan import Plan, full_name
from bidproof.campaigns.report import CampaignReport
from bidproof.campaigns.requests import PREPARATION_SECONDS, CampaignView, OpenPreparation
from bidproof.errors import Forbidden
from bidproof.protocol.base import Message
from bidproof.protocol.replies import Done
from bidproof.transport.bus import Bus

M = TypeVar("M", bound=Message)

Unsigned = Observation | Mapping[str, Any]


class _Handle:
    def __init__(self, name: str, bus: Bus, patience: float) -> None:
        self.name = full_name(bus.speaks_for, name)
        self._bus = bus
        self._patience = patience

    async def _send(self, verb: str, model: type[Message], reply: type[M], /, **fields: Any) -> M:
        body = model.from_python({"campaign": self.name, **fields}).to_json()
        return await self._bus.request(verb, body, reply, patience=self._patience)


class Evidence(_Handle):
    """A campaign's append-only registry. Get it from `Campaign.evidence`."""

    def sign(self, observation: Unsigned) -> SignedObservation:
        """Sign an observation as its author, so that another member can prepare it."""
        if not isinstance(observation, Observation):
            observation = Observation.from_python(observation)
        return SignedObservation.sign(observation, self.name, self._bus.credentials)

    async def prepare(
        self,
        observations: Iterable[Unsigned | SignedObservation] = (),
        *,
        cutoff: int | None = None,
        expires_in: float = PREPARATION_SECONDS,
    ) -> Preparation:
        """Check an append, changing nothing. What is not signed yet is signed by this principal."""
        signed = [o if isinstance(o, SignedObservation) else self.sign(o) for o in observations]
        return await self._send(
            "prepare_evidence",
            requests.Prepare,
            Preparation,
            observations=signed,
            cutoff=cutoff,
            expires_in=expires_in,
            request_id=uuid.uuid4().hex,
        )

    async def commit(self, preparation: Preparation | str) -> SnapshotHead:
        """Append all of a preparation, given whole or by its hash. A repeat gets the same reply."""
        return await self._send(
            "commit_evidence", requests.Commit, SnapshotHead, preparation=preparation
        )

    async def abort(self, preparation: Preparation | str) -> None:
        hash = preparation if isinstance(preparation, str) else preparation.hash
        await self._send("abort_evidence", requests.OnePreparation, Done, hash=hash)

    async def preparations(self) -> list[OpenPreparation]:
        """Those that are open. A lane's agent sees only its own."""
        listed = await self._send("preparations", requests.OneCampaign, requests.PreparationList)
        return listed.preparations

    async def preparation(self, hash: str) -> Preparation:
        """An open preparation, to read before committing it."""
        return await self._send("preparation", requests.OnePreparation, Preparation, hash=hash)

    async def head(self, cutoff: int | None = None) -> SnapshotHead:
        """The name of the snapshot at a cutoff, which is by default the committed one."""
        return await self._send("snapshot", requests.ReadSnapshot, SnapshotHead, cutoff=cutoff)

    async def observations(self, head: SnapshotHead) -> AsyncGenerator[SignedObservation]:
        """A snapshot's observations by source id, a page at a time, whatever is committed since."""
        query: dict[str, Any] = {"count": head.count}
        while True:
            page = await self._send(
                "observations", requests.ListObservations, requests.ObservationPage, **query
            )
            if not page.observations:
                return
            for observation in page.observations:
                yield observation
            query["after"] = page.observations[-1].statement.source_evidence_id

    async def snapshot(self, cutoff: int | None = None) -> Snapshot:
        head = await self.head(cutoff)
        return Snapshot(**dict(head), observations=[o async for o in self.observations(head)])


class Campaign(_Handle):
    """Get one from `Client.campaign`."""

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.name, self._bus, self._patience)

    async def create(self, **plan: Any) -> CampaignView:
        """Declare it, with the fields of `Plan`. Declaring the same again changes nothing."""
        requester, _, id = self.name.partition("/")
        if requester != self._bus.speaks_for:
            raise Forbidden(f"only {requester} may create {self.name}")
        body = Plan.from_python({**plan, "id": id}).to_json()
        return await self._bus.request(
            "create_campaign", body, CampaignView, patience=self._patience
        )

    async def get(self) -> CampaignView:
        return await self._send("campaign", requests.OneCampaign, CampaignView)

    async def report_turn(self, lane: str, round: int, **turn: Any) -> None:
        """Record this agent's own turn, with the fields of `OwnTurn`. It shows as self-reported."""
        turn = {"id": uuid.uuid4().hex, "lane": lane, "round": round, **turn}
        await self._send("report_turn", requests.ReportTurn, Done, turn=turn)

    async def report(self) -> CampaignReport:
        return await self._send("campaign_report", requests.OneCampaign, CampaignReport)


async def list_campaigns(bus: Bus, patience: float) -> AsyncGenerator[CampaignView]:
    query = requests.ListCampaigns()
    while True:
        page = await bus.request(
            "campaigns", query.to_json(), requests.CampaignPage, patience=patience
        )
        if not page.campaigns:
            return
        for campaign in page.campaigns:
            yield campaign
        query = requests.ListCampaigns(after=page.campaigns[-1].name)
