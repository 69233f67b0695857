"""An `output_schema` as a chat server's `response_format`."""

from typing import Any

from bidproof.protocol.schemas import Schema

_STRICT_KEYWORDS = frozenset(
    {"type", "title", "description", "enum", "minimum", "maximum"}
    | {"properties", "required", "additionalProperties", "items", "minItems", "maxItems"}
)


def response_format(kind: str, schema: Schema | None) -> dict[str, Any] | None:
    # Providers hold only objects to a schema. The prompt asks for any other shape.
    if kind == "none" or schema is None or schema.get("type") != "object":
        return None
    if kind == "json_object":
        return {"type": kind}
    return {
        "type": kind,
        kind: {"name": "output", "schema": schema, "strict": _fits_strict(schema)},
    }


def _fits_strict(schema: Any) -> bool:
    """Strict mode guarantees the shape, but refuses a request whose schema leaves anything open."""
    if not isinstance(schema, dict) or not schema.keys() <= _STRICT_KEYWORDS:
        return False
    if schema.get("type") == "object":
        properties = schema.get("properties", {})
        return (
            schema.get("additionalProperties") is False
            and set(schema.get("required", ())) == properties.keys()
            and all(map(_fits_strict, properties.values()))
        )
    if schema.get("type") == "array":
        return _fits_strict(schema.get("items"))
    return schema.get("type") in ("string", "number", "integer", "boolean")
