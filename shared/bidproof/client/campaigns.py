"""A live campaign and its evidence registry, from Python."""

import uuid
from collections.abc import AsyncGenerator, Iterable, Mapping
from typing import Any, TypeVar, Unpack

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
from bidproof.client.fields import PlanFields, TurnFields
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
    """A campaign's signed observations, which can only be added to. See `Campaign.evidence`.

    Adding takes two steps: `prepare`, then `commit`. Each observation has an `event_index`, and the
    cutoff is the index up to which the evidence is closed: new ones must lie above it.

    Every request raises `NotFound` if the campaign is unknown or you take no part in it.
    """

    def sign(self, observation: Unsigned) -> SignedObservation:
        """Sign an observation as its author, so that the campaign's requester can `prepare` it.

        Nothing is sent to the market.
        """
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
        """Check observations, and return a preparation to `commit`. Nothing is added yet.

        Those that are not signed yet are signed as yours. `cutoff` is the new cutoff, by default
        their highest `event_index`. The preparation lasts `expires_in` seconds.

        Raises:
        - `Invalid` if a source id is repeated, `cutoff` is too low, a signature is wrong, or some
          text looks like a credential or an absolute path.
        - `Conflict` if a source id is already committed, an index is not above the committed
          cutoff, a cited task is not accepted, or the same preparation is already open.
        - `Forbidden` if an author takes no part, or an agent prepares another's observation.
        - `NotFound` if a cited task is unknown.
        - `TooLarge` if an observation passes 64 KiB, or you have 16 preparations open.
        """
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
        """Add all of a preparation, given whole or by its hash, and return the new head.

        Only the campaign's requester or an admin may. Committing it again returns the same head.

        Raises `NotFound` if it is unknown, `Invalid` if it was altered, and `Conflict` if it has
        expired or was aborted, another was committed first, or a task that it cites is no longer
        accepted.
        """
        return await self._send(
            "commit_evidence", requests.Commit, SnapshotHead, preparation=preparation
        )

    async def abort(self, preparation: Preparation | str) -> None:
        """Drop a preparation, given whole or by its hash. One that is unknown is ignored.

        Raises `Conflict` if it was committed, and `Forbidden` if an agent aborts another's.
        """
        hash = preparation if isinstance(preparation, str) else preparation.hash
        await self._send("abort_evidence", requests.OnePreparation, Done, hash=hash)

    async def preparations(self) -> list[OpenPreparation]:
        """Return the preparations that are still open. An agent sees only its own."""
        listed = await self._send("preparations", requests.OneCampaign, requests.PreparationList)
        return listed.preparations

    async def preparation(self, hash: str) -> Preparation:
        """Return an open preparation, to read before you commit it.

        Raises `NotFound` if none that you may see has this hash.
        """
        return await self._send("preparation", requests.OnePreparation, Preparation, hash=hash)

    async def head(self, cutoff: int | None = None) -> SnapshotHead:
        """Return the hash, count and cutoff of the evidence, without its observations.

        `cutoff` is by default the committed one. Raises `Conflict` if it is below that.
        """
        return await self._send("snapshot", requests.ReadSnapshot, SnapshotHead, cutoff=cutoff)

    async def observations(self, head: SnapshotHead) -> AsyncGenerator[SignedObservation]:
        """Yield the observations that `head` covers, in order of source id.

        Any that were committed later are left out. Raises `NotFound` if a stored one is damaged.
        """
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
        """Return the `head` together with all its `observations`. Raises what those two do."""
        head = await self.head(cutoff)
        return Snapshot(**dict(head), observations=[o async for o in self.observations(head)])


class Campaign(_Handle):
    """Rounds of work in which several agents try to improve a metric. See `Client.campaign`.

    Each agent has a lane, in which it takes turns. Every request but `create` raises `NotFound` if
    the campaign is unknown or you take no part in it.
    """

    @property
    def evidence(self) -> Evidence:
        """The handle to read and add to this campaign's observations."""
        return Evidence(self.name, self._bus, self._patience)

    async def create(self, **plan: Unpack[PlanFields]) -> CampaignView:
        """Create the campaign, and return it. Its plan can never change afterwards.

        Creating it again with the same plan changes nothing. Raises `Conflict` if it exists with
        another plan, and `Forbidden` if it is named as another requester's.
        """
        requester, _, id = self.name.partition("/")
        if requester != self._bus.speaks_for:
            raise Forbidden(f"only {requester} may create {self.name}")
        body = Plan.from_python({**plan, "id": id}).to_json()
        return await self._bus.request(
            "create_campaign", body, CampaignView, patience=self._patience
        )

    async def get(self) -> CampaignView:
        """Return the campaign's plan, and the head of its evidence."""
        return await self._send("campaign", requests.OneCampaign, CampaignView)

    async def report_turn(self, lane: str, round: int, **turn: Unpack[TurnFields]) -> None:
        """As an agent, record a turn that you took outside any task. It shows as self-reported.

        Raises `Forbidden` if the lane is not yours, and `Conflict` if the `id` belongs to a turn
        with other content.
        """
        fields = {"id": uuid.uuid4().hex, "lane": lane, "round": round, **turn}
        await self._send("report_turn", requests.ReportTurn, Done, turn=fields)

    async def report(self) -> CampaignReport:
        """Return who took part, whether the metric improved, and whether the requirements are met.

        Only the campaign's requester or an admin may read it.
        """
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
