from collections import Counter
from random import Random
from types import SimpleNamespace

import pytest

from bidproof.market.roster import Eligible
from bidproof.protocol.tasks import Verify
from bidproof_verifier.rules.candidates import Candidates
from bidproof_verifier.rules.draw import owners_to_weigh
from bidproof_verifier.rules.labels import witness_of
from bidproof_verifier.trust import Trust


def among(owners, random):
    by_owner = {
        f"o{n}": [
            SimpleNamespace(name=f"o{n}-{m}", owner=f"o{n}") for m in range(random.randint(1, 3))
        ]
        for n in range(owners)
    }
    return by_owner, Candidates(Eligible(by_owner, list(by_owner)))


@pytest.mark.parametrize("seed", range(20))
def test_leaving_out_owners_and_agents_is_the_same_as_filtering_a_copy(seed):
    random = Random(seed)
    by_owner, candidates = among(random.randint(1, 12), random)
    owners = random.choices([*by_owner, "stranger"], k=3)
    agents = random.choices([agent for each in by_owner.values() for agent in each], k=4)

    candidates.leave_out(owners)
    rest = candidates.without(agents)

    filtered = {o: [a for a in each if a not in agents] for o, each in by_owner.items()}
    expected = {o: each for o, each in filtered.items() if each and o not in owners}
    assert (dict(rest), len(rest)) == (expected, len(expected))
    assert dict(candidates) == {o: each for o, each in by_owner.items() if o not in owners}


@pytest.mark.parametrize("left", [3, 9])
def test_each_owner_that_is_left_has_the_same_chance(left):
    random = Random(0)
    by_owner, candidates = among(10, random)
    candidates.leave_out(list(by_owner)[left:])

    one = Counter(candidates.any_owner(random) for _ in range(1000 * left))
    two = Counter(o for _ in range(500 * left) for o in candidates.some_owners(random, 2))

    for drawn in (one, two):
        assert drawn.keys() == candidates.keys()
        assert all(900 < count < 1100 for count in drawn.values())


@pytest.mark.parametrize("proven", [3, 15, 60])
def test_under_a_confidence_proven_owners_among_many_keep_their_share_of_the_draw(proven):
    random, trust = Random(1), Trust()
    agents = [online(f"o{n}") for n in range(300)]
    trust.merit = lambda scope, witness: 1 if int(witness.owner[1:]) >= 300 - proven else 0.001
    eligible = Eligible({agent.owner: [agent] for agent in agents}, [a.owner for a in agents])
    roster = SimpleNamespace(eligible_verifiers=lambda order: eligible)
    state = SimpleNamespace(trust=trust, roster=roster, best_owners={})
    order = SimpleNamespace(audience=None, brief=SimpleNamespace(max_price=None))
    case, step = SimpleNamespace(scope="s", order=order), SimpleNamespace(random=random)

    def draw():
        weighed = owners_to_weigh(state, step, case, Candidates(eligible))
        witnesses = [witness_of(eligible.by_owner[owner][0]) for owner in weighed]
        assert len(witnesses) == 64
        return trust.decide("s", [], witnesses, Verify(confidence=0.9), random, stands_for=weighed)

    share = sum(trust.merit("s", draw().witness) == 1 for _ in range(1500)) / 1500

    assert share == pytest.approx(proven / (proven + 0.02 * (300 - proven)), abs=0.035)


def online(name):
    principal = SimpleNamespace(name=name, owner=name, family=None)
    return SimpleNamespace(
        name=name, owner=name, principal=principal, quote=SimpleNamespace(version="1")
    )
