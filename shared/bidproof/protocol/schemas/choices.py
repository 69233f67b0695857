"""`anyOf` and `oneOf`. A glance at a value rules out most choices, and only the rest are tried."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from bidproof.protocol.schemas.bounds import Steps
from bidproof.protocol.schemas.faults import Check, Fault, Refuse, remembering, shown
from bidproof.protocol.schemas.graph import Node, is_tag

# Gives the choices that a value may fit or, if it can tell that there are none, why.
_Glance = Callable[[Any, Steps], list[Check | None] | Fault]


def choice(keyword: str, nodes: list[Node], kind: type) -> Check | None:
    none_fits = f"fits no choice of `{keyword}`"
    possible = [node for node in nodes if not isinstance(node.checks[kind], Refuse)]
    checks = [node.checks[kind] for node in possible]
    if len(checks) < 2:
        return checks[0] if checks else Refuse(none_fits)
    if keyword == "anyOf" and None in checks:
        return None
    glance = _by_tag(possible, kind) or _by_required(possible, kind)

    def try_all(value: Any, steps: Steps) -> Fault | None:
        candidates = glance(value, steps) if glance else checks
        assert isinstance(candidates, list)
        steps.spend(4 + 2 * len(candidates))
        faults = []
        for candidate in candidates:
            if candidate and (fault := candidate(value, steps)):
                faults.append(fault)
            elif keyword == "anyOf":
                return None
        if len(faults) == len(candidates):
            steps.spend(10 + 2 * len(faults))
            return _closest(faults) or ((), value, none_fits)
        fits_one = len(faults) == len(candidates) - 1
        return None if fits_one else ((), value, "fits more than one choice of `oneOf`")

    remembered = remembering(try_all)
    if not glance:
        return remembered

    def check(value: Any, steps: Steps) -> Fault | None:
        candidates = glance(value, steps)
        if not isinstance(candidates, list):
            return candidates
        if len(candidates) > 1:
            return remembered(value, steps)
        return candidates[0] and candidates[0](value, steps)

    return check


def _by_tag(nodes: list[Node], kind: type) -> _Glance | None:
    """For choices that each fix a property, or an item, to values of their own."""
    if kind not in (dict, list):
        return None
    listings: defaultdict[Any, set[frozenset[Any]]] = defaultdict(set)
    for node in nodes:
        for member, allowed in node.tags.items():
            if isinstance(member, str) == (kind is dict):
                listings[member].add(allowed)
    key = max(listings, key=lambda each: len(listings[each]), default=None)
    if key is None or len(listings[key]) < 2:
        return None
    everything = [node.checks[kind] for node in nodes]
    untagged = [node.checks[kind] for node in nodes if key not in node.tags]
    tagged: dict[Any, list[Check | None]] = {}
    for node in nodes:
        for tag in node.tags.get(key, ()):
            tagged.setdefault(tag, []).append(node.checks[kind])
    unknown = f"is not one of {shown(sorted(tagged, key=str))}"

    def glance(value: Any, steps: Steps) -> list[Check | None] | Fault:
        steps.spend(3)
        try:
            tag = value[key] if kind is list else value.get(key)
        except IndexError:
            return everything
        if not is_tag(tag):
            return everything
        return tagged.get(tag, []) + untagged or ((key,), tag, unknown)

    return glance


def _by_required(nodes: list[Node], kind: type) -> _Glance | None:
    """For choices that each require a property which few of the others do."""
    if kind is not dict or not any(node.required for node in nodes):
        return None
    demand = Counter(name for node in nodes for name in node.required)
    choices = [
        (min(node.required, key=demand.__getitem__, default=None), node.checks[kind])
        for node in nodes
    ]
    everything = [check for _, check in choices]

    def glance(value: Any, steps: Steps) -> list[Check | None]:
        steps.spend(3 + len(choices) // 4)
        return [check for name, check in choices if name is None or name in value] or everything

    return glance


def _closest(faults: list[Fault]) -> Fault | None:
    """That of the choice that fitted longest. None if all fail at once, for different reasons."""
    deepest = max(faults, key=lambda fault: len(fault[0]))
    return deepest if deepest[0] or all(fault[2] == deepest[2] for fault in faults) else None
