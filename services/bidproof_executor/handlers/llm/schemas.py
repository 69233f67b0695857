"""An `output_schema` as a chat server's `response_format`.

Strict mode takes only closed objects whose properties are all required, and only some keywords. So
the server is sent a schema of its own. The reply is still checked against the task's.
"""

import re
from collections.abc import Iterator
from typing import Any

from bidproof.protocol.schemas import Schema

_DEFINITIONS = ("$defs", "definitions")
_REFERENCE = re.compile(r"#(?:/(\$defs|definitions)/([^/~%]+))?")
_SHAPE = frozenset({"type", "title", "description", "enum", "const"})
_CONSTRAINTS = frozenset(
    {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
    | {"minLength", "maxLength", "pattern", "format", "minItems", "maxItems"}
)
_FORMATS = frozenset(
    {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
)
_LOOKAROUND = re.compile(r"\(\?<?[=!]")
# A closed schema would forbid what these allow.
_OPENING = frozenset({"patternProperties", "prefixItems", "allOf", "$dynamicRef", "$recursiveRef"})
_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", type(None): "null"}


class _Open(Exception):
    """Strict mode cannot express the schema."""


def response_formats(kind: str, schema: Schema | None) -> list[dict[str, Any] | None]:
    """What to ask for, the best first. A server that refuses one is asked for the next."""
    # Providers hold only objects to a schema. The prompt asks for any other shape.
    if kind == "none" or schema is None or (root := _root(schema)).get("type") != "object":
        return [None]
    formats: list[dict[str, Any] | None] = []
    if kind == "json_schema":
        for kept in (_SHAPE | _CONSTRAINTS, _SHAPE):
            if (strict := _strict(root, kept)) and _named(strict, strict=True) not in formats:
                formats.append(_named(strict, strict=True))
        formats.append(_named(schema, strict=False))
    return [*formats, {"type": "json_object"}, None]


def without_placeholders(value: Any, schema: Schema) -> Any:
    """Take out the nulls that strict mode writes for properties that are left out."""

    def cleaned(value: Any, schemas: list[Any]) -> Any:
        shapes = [shape for each in schemas for shape in _alternatives(each, schema, set())]
        if isinstance(value, list) and shapes:
            return [cleaned(item, [shape.get("items") for shape in shapes]) for item in value]
        if not (isinstance(value, dict) and shapes):
            return value
        kept = {}
        for name, member in value.items():
            owners = [shape for shape in shapes if name in shape.get("properties", ())]
            its = [shape["properties"][name] for shape in owners]
            is_optional = any(name not in shape.get("required", ()) for shape in owners)
            if member is not None or not is_optional or any(_takes_null(s, schema) for s in its):
                kept[name] = cleaned(member, its)
        return kept

    try:
        return cleaned(value, [schema])
    except RecursionError:
        return value


def _named(schema: Schema, *, strict: bool) -> dict[str, Any]:
    return {
        "type": "json_schema",
        "json_schema": {"name": "output", "schema": schema, "strict": strict},
    }


def _root(schema: Schema) -> Schema:
    """pydantic makes the schema of a recursive class a mere reference."""
    target = _target(schema.get("$ref"), schema)
    if "type" in schema or not isinstance(target, dict):
        return schema
    return {name: schema[name] for name in _DEFINITIONS if name in schema} | target


def _strict(root: Schema, kept: frozenset[str]) -> Schema | None:
    try:
        definitions = {
            section: {name: _closed(each, root, kept) for name, each in root[section].items()}
            for section in _DEFINITIONS
            if isinstance(root.get(section), dict)
        }
        return _closed(root, root, kept) | definitions
    except (_Open, RecursionError):
        return None


def _closed(schema: Any, root: Schema, kept: frozenset[str]) -> Schema:
    if not isinstance(schema, dict):
        raise _Open
    if len(parts := schema.get("allOf", ())) == 1 and "properties" not in schema:
        return _closed(parts[0], root, kept)
    if schema.keys() & _OPENING:
        raise _Open
    if "$ref" in schema:
        if "properties" in schema or _target(schema["$ref"], root) is None:
            raise _Open
        return {"$ref": schema["$ref"]}  # nothing may stand beside it
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        if "properties" in schema:
            raise _Open
        return {"anyOf": [_closed(branch, root, kept) for branch in branches]}
    closed = {name: value for name, value in schema.items() if name in kept}
    if closed.get("format") not in _FORMATS:
        closed.pop("format", None)
    if _LOOKAROUND.search(closed.get("pattern", "")):
        del closed["pattern"]
    types = _types(schema)
    if not types:
        raise _Open
    closed.setdefault("type", types[0] if len(types) == 1 else types)
    if "array" in types:
        closed["items"] = _closed(schema.get("items"), root, kept)
    if "object" in types:
        closed |= _closed_members(schema, root, kept)
    return closed


def _closed_members(schema: Schema, root: Schema, kept: frozenset[str]) -> Schema:
    properties, required = schema.get("properties", {}), schema.get("required", ())
    others = schema.get("additionalProperties", not properties)
    if others is not False or not properties.keys() >= set(required):
        raise _Open
    members = {}
    for name, its in properties.items():
        members[name] = _closed(its, root, kept)
        # Or the model would have to make up a value.
        if name not in required and "default" not in its and not _takes_null(its, root):
            members[name] = {"anyOf": [members[name], {"type": "null"}]}
    return {"properties": members, "required": list(members), "additionalProperties": False}


def _types(schema: Schema) -> list[str]:
    """Empty if it allows anything."""
    if declared := schema.get("type"):
        return [declared] if isinstance(declared, str) else list(declared)
    values = [schema["const"]] if "const" in schema else schema.get("enum", [])
    if not all(type(value) in _TYPES for value in values):
        return []
    return list(dict.fromkeys(_TYPES[type(value)] for value in values))


def _takes_null(schema: Any, root: Schema) -> bool:
    return schema is True or any(
        "null" in (_types(shape) or ["null"]) and None in shape.get("enum", [None])
        for shape in _alternatives(schema, root, set())
    )


def _alternatives(schema: Any, root: Schema, seen: set[int]) -> Iterator[Schema]:
    """The schemas that stand behind its references and choices."""
    if not isinstance(schema, dict) or id(schema) in seen:
        return
    seen.add(id(schema))
    behind = [each for name in ("anyOf", "oneOf", "allOf") for each in schema.get(name, ())]
    if target := _target(schema.get("$ref"), root):
        behind.append(target)
    if not behind or "properties" in schema:
        yield schema
    for each in behind:
        yield from _alternatives(each, root, seen)


def _target(reference: Any, root: Schema) -> Any:
    if not (isinstance(reference, str) and (found := _REFERENCE.fullmatch(reference))):
        return None
    if not found[1]:
        return root
    return section.get(found[2]) if isinstance(section := root.get(found[1]), dict) else None
