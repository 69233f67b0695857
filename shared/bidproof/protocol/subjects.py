"""The public subjects. The server lets a principal publish only under its own name."""

ROOT = "bidproof.v1"


def said_by(name: str, verb: str) -> str:
    return f"{ROOT}.from.{name}.{verb}"


def told_to(name: str, kind: str) -> str:
    return f"{ROOT}.to.{name}.{kind}"


def events_of(requester: str, event_type: str) -> str:
    return f"{ROOT}.events.{requester}.{event_type}"


def internal(*tokens: str) -> str:
    return ".".join((ROOT, "internal", *tokens))


def inbox_of(name: str) -> str:
    return f"_INBOX_{name}"
