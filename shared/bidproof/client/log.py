"""Reads the log: checkpoints, receipts, baselines and audits."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from typing import Any

from bidproof.campaigns.evidence import EMPTY_DIGEST, SnapshotHead, extend, head_of
from bidproof.campaigns.requests import CampaignView
from bidproof.client.campaigns import Campaign, Evidence
from bidproof.client.certificate_audit import CertificateAuditor
from bidproof.errors import Invalid, NotFound
from bidproof.proofs import merkle, messages
from bidproof.proofs.audit import Audit, Auditor
from bidproof.proofs.checkpoints import Checkpoint, VerifierKey, from_base64
from bidproof.proofs.evidence import described
from bidproof.proofs.messages import Acceptance, Baseline
from bidproof.proofs.receipts import Receipt


class Log:
    """The signed, append-only record of the market's outcomes. Reach it as `client.log`."""

    def __init__(
        self,
        send: Callable[..., Awaitable[Any]],
        campaigns: Callable[[], AsyncGenerator[CampaignView]],
        campaign: Callable[[str], Campaign],
    ) -> None:
        self._send = send
        self._campaigns = campaigns
        self._campaign = campaign

    async def key(self) -> str:
        """Return the public key that checks this market's receipts and checkpoints."""
        return (await self._head()).key

    async def checkpoint(self) -> str:
        """Return a signed note of the log as it is now.

        Keep it: `extends` can then tell whether the log has been rewritten since.
        """
        return (await self._head()).checkpoint

    async def extends(self, checkpoint: str, key: str | None = None) -> bool:
        """Return whether the log still holds, unchanged, all that it held at `checkpoint`.

        Pass a `key` that you saved, or the market is asked for its own. Raises `Invalid` if the key
        is malformed, or did not sign both that checkpoint and the present one.
        """
        verifier = VerifierKey.parse(key or await self.key())
        old = Checkpoint.open(checkpoint, verifier)
        head = await self._head(since=old.size)
        new, proof = Checkpoint.open(head.checkpoint, verifier), list(map(from_base64, head.proof))
        return merkle.extends(new.root, new.size, old.root, old.size, proof)

    async def receipt(self, id: str, revision: int | None = None) -> Receipt:
        """Return the proof of who did a task and who checked it, for `check_receipt`.

        `revision` is by default the latest. Raises `Conflict` if the task is not final yet, and
        `NotFound` if it is unknown, was pruned, or has no outcome at that revision.
        """
        request = messages.AskReceipt.from_python({"id": id, "revision": revision})
        receipt: Receipt = await self._send("receipt", request, Receipt)
        return receipt

    async def baseline(self, name: str) -> Baseline:
        """Return the point in the log at which a task was accepted. `name` is `verified_<id>`.

        Raises `NotFound` if there is no such task, or it is not accepted.
        """
        request = messages.AskBaseline.from_python({"name": name})
        baseline: Baseline = await self._send("baseline", request, Baseline)
        return baseline

    async def acceptances(
        self, as_of: str | None = None, since: str | None = None
    ) -> AsyncGenerator[Acceptance]:
        """Yield the results that stood accepted at the baseline `as_of`, or that do now.

        With the baseline `since`, yield only what was accepted, corrected or withdrawn between the
        two. Raises `NotFound` if either baseline is unknown.
        """
        sizes = [(await self.baseline(name)).size if name else None for name in (since, as_of)]
        start, end = sizes[0] or 0, sizes[1]
        if end is not None and start > end:
            start, end = end, start
        query = messages.ListAcceptances(start=start, end=end)
        while page := (await self._send("acceptances", query, messages.AcceptancePage)).acceptances:
            for acceptance in page:
                yield acceptance
            query = query.model_copy(update={"after": page[-1].index})

    async def audit(self, since: str | None = None, key: str | None = None) -> Audit:
        """As an admin, download the whole log and check it on this machine.

        Faults are not raised: they are the `findings` of the result, which is true if there are
        none. `since` is an earlier checkpoint that the log must extend. Pass a `key` that you
        saved, or the market is asked for its own.

        Raises `Invalid` if the key is malformed, or did not sign the checkpoints.
        """
        verifier = VerifierKey.parse(key or await self.key())
        earlier = Checkpoint.open(since, verifier) if since is not None else None
        snapshots_before = await self._snapshots()
        books = first = await self._send("books", messages.AskBooks(), messages.Books)
        auditor = Auditor(verifier, first.checkpoint, earlier)
        certificates = CertificateAuditor(self._send, auditor)
        query = messages.AskEntries(start=0, end=auditor.audit.size)
        while page := (await self._send("entries", query, messages.EntryPage)).entries:
            for stored in page:
                auditor.take(stored)
                await certificates.take(stored)
            query = query.model_copy(update={"start": page[-1].index + 1})
        await certificates.finish()
        await self._audit_evidence(auditor, snapshots_before)
        while True:
            for discrepancy in books.discrepancies:
                auditor.find(discrepancy)
            if books.next is None:
                return auditor.finish(first.principals)
            books = await self._send("books", messages.AskBooks(after=books.next), messages.Books)

    async def _audit_evidence(self, auditor: Auditor, snapshots_before: set[SnapshotHead]) -> None:
        for name, (logged, index) in auditor.snapshots.items():
            async for fault in faults_in(self._campaign(name).evidence, logged):
                auditor.find(f"campaign {name}: {fault}", index)
        # Of one that has changed meanwhile, there is no telling which the checkpoint covers.
        unchanged = snapshots_before & await self._snapshots()
        for stored in sorted(unchanged, key=lambda head: head.campaign):
            auditor.take_snapshot(stored)

    async def _snapshots(self) -> set[SnapshotHead]:
        return {campaign.evidence async for campaign in self._campaigns()}

    async def _head(self, since: int | None = None) -> messages.SignedHead:
        request = messages.AskCheckpoint(since=since)
        head: messages.SignedHead = await self._send("checkpoint", request, messages.SignedHead)
        return head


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
