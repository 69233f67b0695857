"""Holds each campaign's stored evidence against the snapshot that the log has for it."""

from bidproof.campaigns.evidence import Hash, SnapshotHead
from bidproof.protocol.base import Message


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


def described(head: SnapshotHead) -> str:
    return f"the snapshot {head.hash} (count {head.count}, cutoff {head.cutoff})"
