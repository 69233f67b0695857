"""A snapshot's name is what docs/guides/evidence.md says, however its observations arrived."""

import hashlib
import json
import math
from random import Random

import pytest

from bidproof.campaigns.evidence import EMPTY_DIGEST, SignedObservation, extend, head_of


def tagged(domain, value):
    spelled = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return f"bidproof/v1/evidence/{domain}\n{spelled}".encode()


@pytest.mark.parametrize("seed", range(10))
def test_any_order_and_split_of_appends_gives_the_documented_name(seed):
    random = Random(seed)
    rows = [{"body": str(n), "signature": "s", "public_key": "U" + "A" * 55} for n in range(seed)]
    members = (hashlib.shake_256(tagged("observation", row)).digest(384) for row in rows)
    product = math.prod(map(int.from_bytes, members)) % (2**3072 - 1103717)
    named = {"campaign": "lab/tune", "count": seed, "cutoff": 9, "digest": f"{product:0768x}"}

    shuffled = [SignedObservation(**row) for row in random.sample(rows, seed)]
    cut = random.randint(0, seed)
    digest = extend(extend(EMPTY_DIGEST, shuffled[:cut]), shuffled[cut:])
    expected = hashlib.sha256(tagged("snapshot", named)).hexdigest()
    assert head_of("lab/tune", digest, seed, 9).hash == expected
