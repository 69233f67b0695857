"""Answers of a reference that must not be taken as right."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from bidproof.batch.certify.rows import Row
from bidproof.common.text import shortened
from bidproof.protocol.json_values import canonical
from bidproof.protocol.views import TaskView

_STUCK_ROWS = 10
_IF_RIGHT = "If that is right, give an output schema that allows it"


def faults_of(ended: Mapping[str, TaskView], rows: Mapping[str, Row]) -> dict[str, str]:
    """By row. Without a schema, nothing else tells an answer from "Sorry, I cannot help"."""
    faults = {
        id: shortened(task.error.message, 200) if task.error else task.status
        for id, task in ended.items()
        if task.status != "accepted"
    }
    unchecked = {
        id: task.output
        for id, task in ended.items()
        if id not in faults and rows[id].terms.output_schema is None
    }
    given = [option.output for row in rows.values() for option in row.options.values()]
    shapes, spellings = set(map(_shape, given)), set(map(canonical, given))
    counts = Counter(map(canonical, unchecked.values()))
    for id, output in unchecked.items() if given else ():
        spelled = canonical(output)
        quoted = shortened(spelled.decode(), 80)
        is_stuck = counts[spelled] >= max(_STUCK_ROWS, 0.9 * len(unchecked))
        if _shape(output) not in shapes:
            faults[id] = f"it said {quoted}, which has no other answer's form. {_IF_RIGHT}"
        elif is_stuck and spelled not in spellings:
            faults[id] = f"it keeps saying {quoted}, which no agent ever said. {_IF_RIGHT}"
    return faults


def _shape(output: Any) -> type | None:
    return type(output) if isinstance(output, dict | list) else None
