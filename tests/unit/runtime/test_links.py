from random import Random

import pytest

from bidproof.runtime.core.links import Links


@pytest.mark.parametrize("seed", range(30))
def test_messages_take_effect_once_and_in_order_whatever_the_bus_does(seed):
    random = Random(seed)
    sender, receiver = Links(), Links()
    sent, applied, parcels, confirms = [], [], [], []

    def take(wire, faulty):
        """Some of what is on the wire: lost, repeated and reordered while it is faulty."""
        if not faulty:
            taken, wire[:] = list(wire), []
            return taken
        taken = random.sample(wire, random.randint(0, len(wire)))
        wire[:] = [item for item in wire if item not in taken or random.random() < 0.2]
        return [item for item in taken if random.random() < 0.7]

    for now in range(60):
        faulty = now < 50
        if faulty:
            lines = [b"%d" % (len(sent) + n) for n in range(random.randint(1, 3))]
            sent += lines
            parcels += sender.pack("receiver", lines, now)
        for parcel in take(parcels, faulty):
            for number, line in enumerate(parcel.body.split(b"\n"), parcel.first):
                if receiver.accept("sender", number):
                    applied.append(line)
        assert applied == sent[: len(applied)]
        if confirm := receiver.confirmation("sender", now):
            confirms.append(confirm)
        for confirm in take(confirms, faulty):
            parcels += sender.confirmed("receiver", confirm)

    assert applied == sent
    assert not sender.outbox
