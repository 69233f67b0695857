"""The Merkle tree of RFC 6962. Appending and proving each touch a logarithmic number of hashes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

HASH_BYTES = 32

# The leaves from `start` up to, not including, `end`.
Span = tuple[int, int]
# The root of a whole subtree, by the index of its last leaf and its height.
Node = tuple[int, int]


def leaf_hash(entry: bytes) -> bytes:
    return sha256(b"\0" + entry).digest()


def _parent(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def _fold(subtrees: Sequence[bytes]) -> bytes:
    if not subtrees:
        return sha256().digest()
    root = subtrees[-1]
    for left in reversed(subtrees[:-1]):
        root = _parent(left, root)
    return root


@dataclass
class Frontier:
    """All that is needed to append: the roots of the whole subtrees, largest first."""

    size: int = 0
    subtrees: list[bytes] = field(default_factory=list)

    def append(self, entry: bytes) -> bytes:
        """Return the nodes that this leaf completes, by height. Proofs are made from those."""
        completed = [leaf_hash(entry)]
        carries = self.size
        while carries & 1:
            completed.append(_parent(self.subtrees.pop(), completed[-1]))
            carries >>= 1
        self.subtrees.append(completed[-1])
        self.size += 1
        return b"".join(completed)

    @property
    def root(self) -> bytes:
        return _fold(self.subtrees)


def nodes_of(span: Span) -> list[Node]:
    """The whole subtrees that make up a span."""
    start, end = span
    nodes = []
    while start < end:
        height = (end - start).bit_length() - 1
        start += 1 << height
        nodes.append((start - 1, height))
    return nodes


def hash_of(span: Span, completed_by: Callable[[int], bytes]) -> bytes:
    """`completed_by` gives what `Frontier.append` returned for a leaf."""
    return _fold(
        [
            completed_by(leaf)[height * HASH_BYTES : (height + 1) * HASH_BYTES]
            for leaf, height in nodes_of(span)
        ]
    )


def inclusion_spans(index: int, size: int) -> list[Span]:
    """The spans whose hashes prove a leaf, nearest first."""
    spans = []
    start, end = 0, size
    while end - start > 1:
        middle = _split(start, end)
        if index < middle:
            spans.append((middle, end))
            end = middle
        else:
            spans.append((start, middle))
            start = middle
    return spans[::-1]


def consistency_spans(old_size: int, size: int) -> list[Span]:
    """The spans whose hashes prove that a tree extends a smaller one."""
    spans = []
    start, end = 0, size
    while old_size and end != old_size:
        middle = _split(start, end)
        if old_size <= middle:
            spans.append((middle, end))
            end = middle
        else:
            spans.append((start, middle))
            start = middle
    if start:
        spans.append((start, end))
    return spans[::-1]


def includes(root: bytes, size: int, index: int, leaf: bytes, proof: Sequence[bytes]) -> bool:
    spans = inclusion_spans(index, size)
    if not 0 <= index < size or len(proof) != len(spans):
        return False
    node = leaf
    for (start, _), sibling in zip(spans, proof, strict=True):
        node = _parent(node, sibling) if start > index else _parent(sibling, node)
    return node == root


def extends(root: bytes, size: int, old_root: bytes, old_size: int, proof: Sequence[bytes]) -> bool:
    if not 0 <= old_size <= size:
        return False
    spans = consistency_spans(old_size, size)
    if len(proof) != len(spans):
        return False
    if old_size == 0:
        return old_root == _fold([])
    steps = list(zip(spans, proof, strict=True))
    # The proof leaves out an old tree that is a whole subtree of the new one.
    old = new = steps.pop(0)[1] if steps and spans[0][1] == old_size else old_root
    for (start, _), sibling in steps:
        if start >= old_size:
            new = _parent(new, sibling)
        else:
            old, new = _parent(sibling, old), _parent(sibling, new)
    return (old, new) == (old_root, root)


def _split(start: int, end: int) -> int:
    return start + (1 << (end - start - 1).bit_length() - 1)
