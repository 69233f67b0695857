"""Takes a turn's metrics and todos from an output. A part that is unfit costs only that part."""

from typing import Any

from bidproof.campaigns.plan import MAX_SUCCESSOR_TODOS, Findings, Todo
from bidproof.errors import Invalid
from bidproof.protocol.tasks import Verify


def findings_in(output: Any, verify: Verify) -> tuple[Findings, list[str]]:
    """What may be published, and what was left out, in words that quote none of it."""
    fields = output if isinstance(output, dict) else {}
    kept: dict[str, Any] = {}
    left_out: list[str] = []
    for name in Findings.model_fields:
        if (value := fields.get(name)) is None:
            continue
        if not _is_covered(name, verify):
            left_out.append(f"{name} is outside what the verifiers compared")
        elif name == "successor_todos":
            kept[name] = _todos(value, left_out)
        else:
            try:
                kept[name] = getattr(Findings.from_python({name: value}), name)
            except Invalid:
                left_out.append(f"{name} is not a finite number")
    return Findings(**kept), left_out


def _is_covered(field: str, verify: Verify) -> bool:
    if verify.method != "recompute":
        return True  # a reviewer judged all of it, or the turn's basis says `unverified`
    if verify.compare.only:
        return f"/{field}" in verify.compare.only
    return all(pointer.split("/")[1] != field for pointer in verify.compare.ignore)


def _todos(given: Any, left_out: list[str]) -> list[Todo]:
    if not isinstance(given, list):
        left_out.append("successor_todos is not a list")
        return []
    todos = []
    for place, todo in enumerate(given[:MAX_SUCCESSOR_TODOS]):
        fields = todo if isinstance(todo, dict) else {}
        try:
            todos.append(Todo.from_python({name: fields.get(name) for name in Todo.model_fields}))
        except Invalid:
            left_out.append(f"successor_todos[{place}] is malformed or not safe to publish")
    if len(given) > MAX_SUCCESSOR_TODOS:
        left_out.append(f"successor_todos after the first {MAX_SUCCESSOR_TODOS}")
    return todos
