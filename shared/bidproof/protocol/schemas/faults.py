"""What a check is, and how it says that a value is wrong."""

import json
from collections.abc import Callable
from typing import Any

from bidproof.protocol.schemas.bounds import Steps

# The path to a value, the value, and what is wrong with it. Most are never shown, as when they
# only rule out a choice, so making one must cost next to nothing.
Fault = tuple[tuple[str | int, ...], Any, str]
Check = Callable[[Any, Steps], Fault | None]

_SHOWN_CHARS = 100
_WORTH_REMEMBERING_STEPS = 40


class Refuse:
    """The check that no value of its kind passes."""

    def __init__(self, wrong: str) -> None:
        self.wrong = wrong

    def __call__(self, value: Any, steps: Steps) -> Fault:
        return (), value, self.wrong


def remembering(check: Check) -> Check:
    """For wherever ways fork. They may meet again, and would double the work at each level."""

    def remembered(value: Any, steps: Steps) -> Fault | None:
        known, key = steps.known[check], value if type(value) is str else id(value)
        if key in known:
            fault: Fault | None = known[key]
            return fault
        before = steps.left
        fault = check(value, steps)
        steps.spend(2)
        if before - steps.left > _WORTH_REMEMBERING_STEPS:
            steps.spend(10)
            known[key] = fault
        return fault

    return remembered


def below(key: str | int, fault: Fault, steps: Steps) -> Fault:
    steps.spend(2 + len(fault[0]) // 16)
    return (key, *fault[0]), fault[1], fault[2]


def describe(fault: Fault) -> str:
    path, value, wrong = fault
    place = "".join(f"/{_cut(str(key))}" for key in path) or "the top"
    if isinstance(value, dict | list | tuple):
        return f"{place}: the {'object' if isinstance(value, dict) else 'array'} {wrong}"
    return f"{place}: {shown(value)} {wrong}"


def shown(value: Any) -> str:
    return _cut(json.dumps(value, ensure_ascii=False))


def _cut(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}..."
