"""Holds each campaign's stored evidence against the snapshot that the log has for it."""

from collections.abc import AsyncIterator

from bidproof.campaigns.evidence import EMPTY_DIGEST, Hash, SnapshotHead, extend, head_of
from bidproof.campaigns.handle import Evidence
from bidproof.errors import Invalid, NotFound
from bidproof.models import Message


class EvidenceEntry(Message):
    """What the log says of a commit."""

    requester: str
    campaign: str
    snapshot: Hash
    count: int
    cutoff: int

    @property
    def head(self) -> SnapshotHead:
        name = f"{self.requester}/{self.campaign}"
        return SnapshotHead(campaign=name, hash=self.snapshot, count=self.count, cutoff=self.cutoff)


async def faults_in(stored: Evidence, logged: SnapshotHead) -> AsyncIterator[str]:
    """Read a logged snapshot back, a page at a time, and hash it again."""
    digest, count = EMPTY_DIGEST, 0
    try:
        async for observation in stored.observations(logged):
            digest, count = extend(digest, [observation]), count + 1
            try:
                observation.check()
            except Invalid as error:
                yield str(error)
    except NotFound as error:
        yield f"its evidence cannot be read: {error}"
        return
    computed = head_of(logged.campaign, digest, count, logged.cutoff)
    if computed != logged:
        yield f"its observations make {described(computed)}, but the log has {described(logged)}"


def described(head: SnapshotHead) -> str:
    return f"the snapshot {head.hash} (count {head.count}, cutoff {head.cutoff})"
