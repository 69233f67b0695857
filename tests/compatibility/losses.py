"""What a recorded JSON value had, and today's lacks. Today's may have more."""


def lost(recorded, now, place=""):
    if isinstance(recorded, dict) and isinstance(now, dict):
        for key, value in recorded.items():
            if key in now:
                yield from lost(value, now[key], f"{place}/{key}")
            else:
                yield f"{place}/{key} is gone"
    elif isinstance(recorded, list) and isinstance(now, list | set) and len(recorded) == len(now):
        pairs = (sorted(recorded), sorted(now)) if isinstance(now, set) else (recorded, now)
        for index, pair in enumerate(zip(*pairs, strict=True)):
            yield from lost(*pair, f"{place}/{index}")
    elif recorded != now:
        yield f"{place} was {recorded!r:.80}, and is {now!r:.80}"
