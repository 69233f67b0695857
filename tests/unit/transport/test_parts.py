"""A body in parts arrives whole or not at all, whichever parts the bus loses."""

from itertools import product
from types import SimpleNamespace

from bidproof.transport import parts


def test_no_loss_of_parts_makes_a_body_that_was_never_sent(monkeypatch):
    monkeypatch.setattr(parts, "MAX_BODY_BYTES", 2)
    sent = [("one", b"abcdef"), ("two", b"ghijkl"), ("two", b"ghijkl"), ("three", b"m")]
    messages = [
        SimpleNamespace(subject=subject, data=data, headers=headers)
        for subject, body in sent
        for data, headers in parts.split(body)
    ]

    for arrives in product([True, False], repeat=len(messages)):
        joiner = parts.Joiner()
        kept = [message for message, does in zip(messages, arrives, strict=True) if does]
        joined = [(message.subject, body) for message in kept if (body := joiner.add(message))]

        assert set(joined) <= set(sent)
        assert joined == sent or not all(arrives)
