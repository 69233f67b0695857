import json
from hashlib import sha256

import pytest
from support.paths import SHARED_DATA

from bidproof import Invalid
from bidproof.proofs import merkle
from bidproof.proofs.checkpoints import Checkpoint, VerifierKey
from bidproof.protocol.keys import Key

DATA = SHARED_DATA


def vectors(name):
    if not (DATA / name).exists():
        pytest.skip(f"the published test vectors ../shared/data/{name} are absent")
    return json.loads((DATA / name).read_text())


class Tree:
    def __init__(self, leaves):
        frontier = merkle.Frontier()
        self.leaves, self.roots, self.nodes = leaves, [frontier.root], []
        for leaf in leaves:
            self.nodes.append(frontier.append(leaf))
            self.roots.append(frontier.root)

    def prove(self, spans):
        return [merkle.hash_of(span, self.nodes.__getitem__) for span in spans]


def root_by_definition(leaves):
    if len(leaves) == 1:
        return sha256(b"\0" + leaves[0]).digest()
    half = max(2**n for n in range(len(leaves)) if 2**n < len(leaves))
    return sha256(
        b"\1" + root_by_definition(leaves[:half]) + root_by_definition(leaves[half:])
    ).digest()


def spoiled(proof):
    changed = ([*proof[:n], bytes(32), *proof[n + 1 :]] for n in range(len(proof)))
    return [*changed, [*proof, bytes(32)], *([proof[:-1]] if proof else [])]


def test_roots_and_proofs_match_the_published_vectors():
    known = vectors("rfc6962.json")
    tree = Tree([bytes.fromhex(leaf) for leaf in known["leaves"]])

    assert [root.hex() for root in tree.roots] == known["roots"]
    for case in known["inclusion"]:
        proof = tree.prove(merkle.inclusion_spans(case["leaf_index"], case["tree_size"]))
        assert [node.hex() for node in proof] == case["proof"]
    for case in known["consistency"]:
        proof = tree.prove(merkle.consistency_spans(case["size1"], case["size2"]))
        assert [node.hex() for node in proof] == case["proof"]


@pytest.mark.parametrize("size", [*range(1, 18), 33])
def test_every_true_proof_holds_and_no_changed_one_does(size):
    tree = Tree([b"%d" % n for n in range(size)])
    root = tree.roots[size]
    assert root == root_by_definition(tree.leaves)
    for index in range(size):
        leaf = merkle.leaf_hash(tree.leaves[index])
        proof = tree.prove(merkle.inclusion_spans(index, size))
        assert merkle.includes(root, size, index, leaf, proof)
        assert not merkle.includes(root, size, index + 1, leaf, proof)
        assert not any(merkle.includes(root, size, index, leaf, bad) for bad in spoiled(proof))
    for old in range(size + 1):
        proof = tree.prove(merkle.consistency_spans(old, size))
        assert merkle.extends(root, size, tree.roots[old], old, proof)
        assert not merkle.extends(root, size, bytes(32), old, proof)
        assert not any(
            merkle.extends(root, size, tree.roots[old], old, bad) for bad in spoiled(proof)
        )


@pytest.mark.parametrize("size", [100_000, 1_000_000, 10**12])
def test_a_proof_reads_a_logarithmic_number_of_nodes(size):
    for place in (1, size // 3, size - 1):
        for spans in (merkle.inclusion_spans(place, size), merkle.consistency_spans(place, size)):
            assert sum(len(merkle.nodes_of(span)) for span in spans) <= 2 * size.bit_length()


def test_the_published_signed_note_opens():
    known = vectors("signed_note.json")
    key = VerifierKey.parse(known["vkey"])

    assert (str(key), key.open(known["note"])) == (known["vkey"], known["text"])


def test_a_checkpoint_opens_only_unchanged_and_under_its_own_key():
    key, witness = Key.generate(), Key.generate()
    checkpoint = Checkpoint("example/log", 7, bytes(32))
    note = checkpoint.signed("example/log", key)
    verifier = VerifierKey.parse(str(VerifierKey.of("example/log", key)))
    cosigned = note + checkpoint.signed("witness", witness).rpartition("\n\n")[2]

    assert Checkpoint.open(cosigned, verifier) == checkpoint
    with pytest.raises(Invalid, match="not signed by"):
        Checkpoint.open(note, VerifierKey.of("example/log", witness))
    for place, character in enumerate(note):
        with pytest.raises(Invalid):
            Checkpoint.open(note[:place] + chr(ord(character) ^ 1) + note[place + 1 :], verifier)
