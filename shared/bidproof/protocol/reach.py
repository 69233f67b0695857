"""The part of a dispute's message that holds for a whole batch, and not for its task alone."""

OUT_OF_REACH = "Out of reach so far: "


def reach_in(message: str) -> str | None:
    """Why few tasks can meet their `verify.confidence`, if the message says so."""
    _, marker, advice = message.partition(OUT_OF_REACH)
    return f"The confidence is out of reach so far: {advice}" if marker else None
