"""Replays the log, and holds it against the stored results, the registry and older checkpoints."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from pydantic_core import from_json

from bidproof.campaigns.evidence import SnapshotHead
from bidproof.errors import BidproofError
from bidproof.proofs import merkle
from bidproof.proofs.checkpoints import Checkpoint, VerifierKey
from bidproof.proofs.entries import TASK_KINDS, TaskEntry, salted
from bidproof.proofs.evidence import EvidenceEntry, described
from bidproof.proofs.messages import Standing, StoredEntry
from bidproof.proofs.task_check import examine
from bidproof.protocol.principals import Principal
from bidproof.protocol.tasks import FINAL

_MOST_FINDINGS = 1000


@dataclass(frozen=True)
class Finding:
    message: str
    index: int | None = None

    def __str__(self) -> str:
        return self.message if self.index is None else f"entry {self.index}: {self.message}"


@dataclass
class Audit:
    checkpoint: str
    size: int
    findings: list[Finding] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.findings

    def __bool__(self) -> bool:
        return self.ok


class Auditor:
    """Is fed the entries in order. It keeps nothing of a task, so any log fits in memory."""

    def __init__(self, key: VerifierKey, checkpoint: str, since: Checkpoint | None) -> None:
        self._key = key
        self._latest = Checkpoint.open(checkpoint, key)
        self._since = since
        self._tree = merkle.Frontier()
        self._registry: dict[str, Principal] = {}
        # The largest signed tree that the entries matched. None once a damaged entry is located.
        self._sound_until: int | None = 0
        self._last_pruned = -1
        self._prunable_below = 0
        # By campaign: its last commit's snapshot, and the index of that entry.
        self.snapshots: dict[str, tuple[SnapshotHead, int]] = {}
        self.audit = Audit(checkpoint, self._latest.size)

    def find(self, message: str, index: int | None = None) -> None:
        if len(self.audit.findings) < _MOST_FINDINGS:
            self.audit.findings.append(Finding(message, index))

    def take(self, stored: StoredEntry) -> None:
        self._skip_to(stored.index)
        nodes = self._tree.append(stored.entry.encode()).hex()
        recorded, computed = stored.nodes[:64], nodes[:64]
        if recorded != computed:
            self.find(f"its recorded hash is {recorded}, but it hashes to {computed}", stored.index)
            self._sound_until = None
        elif nodes != stored.nodes and self._sound_until is not None:
            self.find("the tree's nodes above it do not follow from the entries", stored.index)
            self._sound_until = None
        try:
            for failure in self._contents(stored):
                self.find(failure, stored.index)
            if stored.checkpoint:
                self._compare(Checkpoint.open(stored.checkpoint, self._key), "a stored checkpoint")
        except (BidproofError, ValueError, LookupError, TypeError) as error:
            self.find(f"it cannot be read: {error}", stored.index)
        if self._since and self._since.size == self._tree.size:
            self._compare(self._since, "the earlier checkpoint")

    def take_snapshot(self, stored: SnapshotHead) -> None:
        """After the entries: the snapshot that a campaign's row names as its latest."""
        logged, index = self.snapshots.get(stored.campaign, (None, None))
        if stored != logged and (logged or stored.cutoff is not None or stored.count):
            self.find(
                f"campaign {stored.campaign}: its row has {described(stored)}, "
                f"but the log has {described(logged) if logged else 'no commit'}",
                index,
            )

    def finish(self, principals: list[Principal]) -> Audit:
        self._skip_to(self._latest.size)
        self._compare(self._latest, "the latest checkpoint")
        if self._since and self._since.size > self._latest.size:
            self.find(
                f"the log has {self._latest.size} entries, but the earlier checkpoint covers "
                f"{self._since.size}: the rest were lost, as by restoring an older backup",
                self._latest.size,
            )
        if self._last_pruned >= self._prunable_below:
            self.find("its task is marked as pruned, but no pruning was logged", self._last_pruned)
        stored = {principal.name: principal for principal in principals}
        for name in sorted(stored.keys() | self._registry.keys()):
            if stored.get(name) != self._registry.get(name):
                self.find(f"the registry's {name} is not the one that the log enrolled")
        self.audit.findings.sort(key=lambda found: (found.index is None, found.index))
        return self.audit

    def _skip_to(self, index: int) -> None:
        if index > (first := self._tree.size):
            last = f", as are all up to {index - 1}" if index > first + 1 else ""
            self.find(f"it is missing{last}", first)
            # The tree is broken for good. It goes on only so that later entries keep their places.
            self._tree = merkle.Frontier(index, [b""] * index.bit_count())
            self._sound_until = None

    def _compare(self, signed: Checkpoint, what: str) -> None:
        if self._sound_until is None:
            return
        if (signed.size, signed.root) == (self._tree.size, self._tree.root):
            self._sound_until = signed.size
            return
        # A checkpoint that was stored beside rewritten entries vouches for nothing.
        first = self._sound_until if self._sound_until < signed.size else 0
        self.find(
            f"the entries from here to {signed.size - 1} are not those that {what} signed: its "
            f"root is {signed.root.hex()}, and theirs is {self._tree.root.hex()}",
            first,
        )
        self._sound_until = None

    def _contents(self, stored: StoredEntry) -> Iterator[str]:
        fields = from_json(stored.entry)
        if fields["kind"] in ("enrolment", "revocation"):
            principal = Principal.from_python(fields["principal"])
            self._registry[principal.name] = principal
        elif fields["kind"] == "pruning":
            self._prunable_below = max(self._prunable_below, fields["below"])
        elif fields["kind"] == "evidence":
            head = EvidenceEntry.from_python(fields).head
            self.snapshots[head.campaign] = (head, stored.index)
        elif fields["kind"] in TASK_KINDS:
            entry = TaskEntry.from_json(stored.entry)
            for failure in self._of_task(entry, stored):
                yield f"task {entry.requester}/{entry.task}: {failure}"

    def _of_task(self, entry: TaskEntry, stored: StoredEntry) -> Iterator[str]:
        if stored.standing:
            yield from _of_standing(entry, stored.standing, pruned=stored.pruned)
        if stored.pruned:
            self._last_pruned = stored.index
            return
        if (dossier := stored.dossier) is None:
            yield "its rows are missing or unreadable"
            return
        yield from examine(dossier, entry, self._key)[0]
        for answer in dossier.answers:
            enrolled = self._registry.get(answer.agent)
            if enrolled and enrolled.public_key != answer.public_key:
                yield f"the key of {answer.agent} is not the one that the log enrolled"


def _of_standing(entry: TaskEntry, standing: Standing, *, pruned: bool) -> Iterator[str]:
    moved_on = standing.revision > entry.revision and standing.status not in FINAL
    if moved_on and (pruned or entry.status != "accepted"):
        return  # it was submitted again, or retried
    stored = (standing.revision, standing.status, standing.basis)
    if stored != (logged := (entry.revision, entry.status, entry.basis)):
        yield f"its row has {stored}, but the log has {logged}"
    output_hash = salted(standing.salt, "output", (standing.result_hash or "").encode())
    if entry.result and (standing.work, output_hash) != (entry.result, entry.output_hash):
        yield "its stored result is not the one that the log accepted"
    if standing.earned != entry.earned:
        yield f"its transfers paid {standing.earned}, but the log has {entry.earned}"
