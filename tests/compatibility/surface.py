"""The public surface as named items with traits, and the changes to it that break a program.

A member is named `whole > member`. A trait that is a list or an object may grow; no other may.
`required` works the other way round: it may go, but not come.
"""

import json


def render(surface):
    return "".join(f"{name}\t{json.dumps(surface[name])}\n" for name in sorted(surface))


def parse(text):
    lines = (line.split("\t") for line in text.splitlines())
    return {name: json.loads(traits) for name, traits in lines}


def item(name, **traits):
    """Leaves out the traits that do not apply."""
    return name, {trait: value for trait, value in traits.items() if value}


def breaks(old, new):
    for name, traits in old.items():
        if name not in new:
            if _whole(name) in new or _whole(name) not in old:
                yield f"{name} is gone"
            continue
        for trait, was in traits.items():
            if trait != "required" and not _covers(now := new[name].get(trait), was):
                yield f"{name}: {trait} was {was}, and is {now}"
    for name, traits in new.items():
        if traits.get("required") and _whole(name) in old and "required" not in old.get(name, {}):
            yield f"{name} is now required"


def _whole(name):
    return name.rpartition(" > ")[0]


def _covers(now, was):
    if isinstance(was, list) and isinstance(now, list):
        return "Any" in now or set(was) <= set(now)
    if all(isinstance(trait, str) and trait.startswith('{"') for trait in (now, was)):
        return json.loads(was).items() <= json.loads(now).items()
    return now == was
