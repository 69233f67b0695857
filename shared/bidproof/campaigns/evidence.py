"""Observations, snapshots and preparations, and the hashes that name them."""

import hashlib
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field

from bidproof.errors import Forbidden, Invalid
from bidproof.protocol.base import Id, Message, Name, StrictModel, Text
from bidproof.protocol.credentials import Credentials
from bidproof.protocol.json_values import canonical, sha256
from bidproof.protocol.keys import check_signature
from bidproof.protocol.limits import MAX_PAGE_ITEMS

# Exact in every language's JSON.
EventIndex = Annotated[int, Field(ge=0, lt=2**53, strict=True)]
Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]

# A set's digest is the product of its members' hashes modulo this prime, as in MuHash3072.
# It does not depend on their order, so an append never has to read what is already there.
_PRIME = 2**3072 - 1103717
_DIGEST_BYTES = 384
EMPTY_DIGEST = (1).to_bytes(_DIGEST_BYTES)


class Observation(StrictModel):
    source_evidence_id: Id
    event_index: EventIndex
    hypothesis: Text = Field(min_length=1)
    payload: Any = None
    task: Id | None = Field(None, description="An accepted task of the campaign's requester")


class Statement(Observation):
    """What an author signs. It names its place, so it means nothing anywhere else."""

    kind: Literal["observation"]
    deployment: str
    campaign: str = Field(description="As `requester/id`")
    author: Name


class SignedObservation(StrictModel):
    body: str = Field(description="A `Statement` as JSON, exactly as it was signed")
    signature: str = Field(max_length=88)
    public_key: str = Field(pattern=r"^U[A-Z2-7]{55}$")

    @classmethod
    def sign(cls, observation: Observation, campaign: str, author: Credentials) -> Self:
        """Sign for the campaign `requester/id`. This needs no server."""
        place = {"deployment": author.deployment, "campaign": campaign, "author": author.name}
        body = canonical({**dict(observation), **place, "kind": "observation"}, "the observation")
        return cls(
            body=body.decode(), signature=author.key.sign(body), public_key=author.key.public
        )

    @cached_property
    def statement(self) -> Statement:
        return Statement.from_json(self.body)

    def check(self) -> None:
        try:
            check_signature(self.public_key, self.body.encode(), self.signature)
        except Forbidden:
            source = self.statement.source_evidence_id
            raise Invalid(f"the signature of the observation {source!r} is wrong") from None


class SnapshotHead(Message):
    """Names a snapshot, without its observations."""

    campaign: str
    hash: Hash
    count: int
    cutoff: EventIndex | None = Field(description="The event index that it covers; null at first")


class Snapshot(SnapshotHead):
    observations: list[SignedObservation] = Field(description="Sorted by source id")

    def check(self) -> None:
        """Check every signature, and that the hash names exactly this. It needs no server."""
        for observation in self.observations:
            observation.check()
        sources = [o.statement.source_evidence_id for o in self.observations]
        if len(sources) != self.count or sources != sorted(set(sources)):
            raise Invalid(f"the snapshot should hold {self.count} observations, by source id")
        digest = extend(EMPTY_DIGEST, self.observations)
        computed = head_of(self.campaign, digest, self.count, self.cutoff).hash
        if computed != self.hash:
            raise Invalid(f"the snapshot is named {self.hash}, but hashes to {computed}")


class Preparation(Message):
    """An append that is checked and not yet made. `hash` binds all but the last two fields."""

    model_config = ConfigDict(extra="forbid")

    hash: Hash
    before: SnapshotHead
    observations: list[SignedObservation] = Field(max_length=MAX_PAGE_ITEMS)
    after: SnapshotHead
    prepared_by: Name
    expires_at: datetime


def extend(digest: bytes, observations: Iterable[SignedObservation]) -> bytes:
    """The digest of a set, once these have joined it."""
    product = int.from_bytes(digest)
    for observation in observations:
        member = hashlib.shake_256(_tagged("observation", observation.model_dump()))
        product = product * int.from_bytes(member.digest(_DIGEST_BYTES)) % _PRIME
    return product.to_bytes(_DIGEST_BYTES)


def head_of(campaign: str, digest: bytes, count: int, cutoff: int | None) -> SnapshotHead:
    named = {"campaign": campaign, "count": count, "cutoff": cutoff, "digest": digest.hex()}
    hash = sha256(_tagged("snapshot", named))
    return SnapshotHead(campaign=campaign, hash=hash, count=count, cutoff=cutoff)


def preparation_hash(
    before: SnapshotHead, observations: Iterable[SignedObservation], after: SnapshotHead
) -> str:
    bound = {
        "before": before.model_dump(),
        "observations": [observation.model_dump() for observation in observations],
        "after": after.model_dump(),
    }
    return sha256(_tagged("preparation", bound))


def _tagged(domain: str, value: Any) -> bytes:
    return f"bidproof/v1/evidence/{domain}\n".encode() + canonical(value)
